"""The `jsloop` command: a module for each subcommand."""
