"""Workers and messages: other processes, and the copies that travel between them."""

from jsloop.workers.shadowing import keep_library_reachable

keep_library_reachable()
