"""A worker's process on Windows: a fresh interpreter, in a job that ends when its parent does."""

import ctypes
import msvcrt
import os
import subprocess
import sys
from ctypes import wintypes
from typing import Any

from jsloop.workers.descriptors import Descriptor
from jsloop.workers.system.interpreter import arguments_to_call
from jsloop.workers.system.windows_link import Keeper, copy_handle, open_process

KILLED = 0xC000013A  # the status of a process that was told to stop
FIRST_CRASH_STATUS, LAST_CRASH_STATUS = 0xC0000000, 0xCFFFFFFF
KILL_ON_JOB_CLOSE = 0x2000
EXTENDED_LIMIT_INFORMATION = 9

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = wintypes.HANDLE


class _JobLimits(ctypes.Structure):
    """`JOBOBJECT_EXTENDED_LIMIT_INFORMATION`, of which only the flags matter here."""

    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("basic_limits", ctypes.c_size_t * 4),
        ("priorities", wintypes.DWORD * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory_limits", ctypes.c_size_t * 4),
    )


class Process:
    """`how_killed` is empty if it exited."""

    def __init__(self, link: Descriptor, file: Descriptor) -> None:
        self.exit_code: int | None = None
        self.how_killed = ""
        # The worker copies these. It may be killed before that, so they cannot be a loan.
        self._wire_end = (link, file)
        handles = [msvcrt.get_osfhandle(each.number) for each in self._wire_end]
        arguments = arguments_to_call(f"{__name__}:begin", Keeper.pid, os.getpid(), *handles)
        # A virtual environment's python.exe would start the real one outside the job.
        self._popen: Any = subprocess.Popen(
            [sys._base_executable, *arguments],  # type: ignore[attr-defined]
            env=os.environ | {"__PYVENV_LAUNCHER__": sys.executable},
            stdin=subprocess.DEVNULL,
            creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,  # Ctrl-C is the parent's
        )
        self.pid: int | None = self._popen.pid
        self._job = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
        self._limit_job(KILL_ON_JOB_CLOSE)
        _kernel.AssignProcessToJobObject(self._job, wintypes.HANDLE(self.waitable()))

    def waitable(self) -> int:
        return int(self._popen._handle)

    def wait(self, timeout: float | None) -> bool:
        """Whether it has ended."""
        try:
            status = self._popen.wait(timeout)
        except subprocess.TimeoutExpired:
            return False
        if FIRST_CRASH_STATUS <= status <= LAST_CRASH_STATUS:
            self.how_killed = f"status {status:#x}"
        self.exit_code = ctypes.c_int32(status).value
        return True

    def kill(self) -> None:
        if self.exit_code is None:
            _kernel.TerminateJobObject(self._job, wintypes.UINT(KILLED))

    def close(self) -> None:
        if not self.how_killed:  # what a program has started lives on after its natural end
            self._limit_job(0)
        _kernel.CloseHandle(self._job)
        del self._wire_end

    def _limit_job(self, flags: int) -> None:
        limits = _JobLimits(flags=flags)
        place = ctypes.byref(limits), ctypes.sizeof(limits)
        if not _kernel.SetInformationJobObject(self._job, EXTENDED_LIMIT_INFORMATION, *place):
            raise ctypes.WinError(ctypes.get_last_error())


def begin(keeper: int, parent: int, *handles: int) -> None:
    """What the fresh interpreter runs."""
    from jsloop.workers import main
    from jsloop.workers.wire import FarEnd

    Keeper.use(keeper)
    main.warm_up()
    source = open_process(parent)
    main.live(FarEnd(*(copy_handle(each, source) for each in handles)).open())


def read_settings() -> list[Any]:
    return []


def apply_settings(values: list[Any]) -> None:
    """A worker has inherited them from its parent."""
