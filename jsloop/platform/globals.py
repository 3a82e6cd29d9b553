"""`process` and `display`: each speaks for the loop that is running."""

import math
import signal
from collections.abc import Callable
from contextvars import copy_context
from typing import NoReturn

from jsloop.host import current, next_tick, peek
from jsloop.kernel import Callback, ProcessEvent, require_callable
from jsloop.platform.pointers import missing_attribute, with_pointers
from jsloop.platform.signals import SignalHandlers, SignalName


class _Global:
    def __setattr__(self, name: str, value: object) -> None:
        """A slip such as `process.exitCode = 1` must not pass in silence."""
        if not hasattr(type(self), name):
            raise missing_attribute(type(self).__name__.lower(), name, dir(self))
        super().__setattr__(name, value)


@with_pointers(
    argv="use sys.argv",
    cwd="use os.getcwd()",
    env="use os.environ",
    getActiveResourcesInfo="use jsloop.active_resources()",
    hrtime="use jsloop.performance.now()",
    kill="use os.kill()",
    pid="use os.getpid()",
    platform="use sys.platform",
    removeListener="use off",
    stderr="use sys.stderr",
    stdin="use sys.stdin",
    stdout="use sys.stdout",
    uptime="use jsloop.performance.now()",
)
class Process(_Global):
    """Node's `process`, as far as the event loop goes."""

    next_tick = staticmethod(next_tick)

    def on(self, event: ProcessEvent | SignalName, fn: Callback) -> Process:
        return self._listen("process.on", event, fn, once=False)

    def once(self, event: ProcessEvent | SignalName, fn: Callback) -> Process:
        return self._listen("process.once", event, fn, once=True)

    def off(self, event: ProcessEvent | SignalName, fn: Callback) -> Process:
        peek().process.remove(event, fn)
        return self

    def exit(self, code: int | None = None) -> NoReturn:
        """End the program now: nothing that is queued will run."""
        raise SystemExit((self.exit_code or 0) if code is None else code)

    @property
    def exit_code(self) -> int | None:
        """The code that `jsloop run` exits with when the program ends by itself."""
        return peek().process.exit_code

    @exit_code.setter
    def exit_code(self, code: int | None) -> None:
        if not isinstance(code, int | None):
            raise TypeError(f"process.exit_code must be an int or None, not {code!r}")
        peek().process.exit_code = code

    def _listen(self, api: str, event: str, fn: Callback, once: bool) -> Process:
        require_callable(api, fn)
        scheduler = peek()
        if event in signal.Signals.__members__:
            scheduler.service(SignalHandlers).catch(event)
        scheduler.process.add(event, fn, once)
        return self


@with_pointers()
class Display(_Global):
    """The frames that `request_animation_frame` waits for."""

    @property
    def refresh_rate(self) -> float:
        """Frames per second."""
        return peek().frames.rate

    @refresh_rate.setter
    def refresh_rate(self, rate: float) -> None:
        if not (isinstance(rate, int | float) and math.isfinite(rate) and 0 < rate <= 1000):
            raise ValueError(f"the refresh rate must be above 0 and at most 1000 Hz, not {rate!r}")
        current().frames.set_rate(rate)

    @property
    def frame_count(self) -> int:
        return peek().frames.count

    @property
    def dropped_frames(self) -> int:
        """Frames that were asked for, but whose time passed while the loop was busy."""
        return peek().frames.dropped

    def on_paint[Painter: Callback](self, fn: Painter) -> Painter:
        """Call `fn(timestamp)` after each frame's callbacks. This requests no frame itself."""
        require_callable("display.on_paint", fn)
        peek().frames.painters[fn] = copy_context()
        return fn

    def off_paint(self, fn: Callable[..., object]) -> None:
        peek().frames.painters.pop(fn, None)


process = Process()
display = Display()
