"""All that workers do differently on Unix and on Windows.

- `Link` is one of the two `link_ends` of a connection. It sends a signal that wakes the other end,
  lends descriptors to it, and learns when it has gone.
- `Process` starts a worker at the far end of a link, and stops it with all that it started.
- `watch` has a loop call back for as long as a link or a process has news.
- `map_file` maps a file, and grows it first if need be.
- `read_settings` and `apply_settings` carry what only this system's processes have.
"""

import sys

if sys.platform == "win32":
    from jsloop.workers.system.windows_link import Link, link_ends, map_file, watch
    from jsloop.workers.system.windows_process import Process, apply_settings, read_settings
else:
    from jsloop.workers.system.unix_link import Link, link_ends, map_file, watch
    from jsloop.workers.system.unix_process import Process, apply_settings, read_settings

__all__ = ["Link", "Process", "apply_settings", "link_ends", "map_file", "read_settings", "watch"]
