"""What JavaScript programs lean on besides the loop: events, abort, tasks, files, requests."""
