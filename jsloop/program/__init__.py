"""A program under `jsloop.run` or `jsloop run`: how it starts, what keeps it alive, how it ends."""

from jsloop.program.lifecycle import Program, exit_code_of, run, start_program
from jsloop.program.liveness import Liveness
from jsloop.program.resources import (
    Resource,
    active_resources,
    describe_job,
    pending_timers,
    resources_of,
)
from jsloop.program.threads import (
    OwnThread,
    ThreadWatch,
    WakeUpTimer,
    is_pool_thread,
)

__all__ = [
    "Liveness",
    "OwnThread",
    "Program",
    "Resource",
    "ThreadWatch",
    "WakeUpTimer",
    "active_resources",
    "describe_job",
    "exit_code_of",
    "is_pool_thread",
    "pending_timers",
    "resources_of",
    "run",
    "start_program",
]
