"""Running a script as an engine's top level. From there it may start a loop of its own."""

import asyncio
import functools
import inspect
import re
from collections.abc import Callable
from types import CodeType
from typing import Any

from jsloop.host import Backend, outside_any_loop
from jsloop.kernel import Clock, ModeName
from jsloop.program.lifecycle import Program, start_program
from jsloop.program.script import Script

_SECOND_LOOP = re.compile("(?i)already running|another loop is running|from a running event loop")
_ONE_LOOP = (
    "Under `jsloop run` a loop is running already. Write `await main()` at the top level, "
    "or start with `jsloop.run(main)` or `asyncio.run(main())`."
)


class Launch:
    """The options that are not None apply to the script's loop, whoever starts it.

    `prepare` sees each program before it runs. `program` is the latest.
    """

    def __init__(
        self,
        prepare: Callable[[Program], object],
        mode: ModeName | None = None,
        backend: Backend | None = None,
        clock: Clock | None = None,
    ) -> None:
        self._prepare = prepare
        given: dict[str, Any] = {"mode": mode, "backend": backend, "clock": clock}
        self._options = {name: value for name, value in given.items() if value is not None}
        self.program: Program | None = None

    def run(self, script: Script, code: CodeType) -> None:
        is_async = code.co_flags & inspect.CO_COROUTINE
        main = script.start if is_async else functools.partial(self._run_top_level, script)
        self._outer = self._make(main, (code,), is_script=True)
        try:
            self._outer.run()
        except RuntimeError as error:
            if _SECOND_LOOP.search(str(error)):
                error.add_note(_ONE_LOOP)
            raise

    @property
    def exit_code(self) -> int:
        """Of a script that has returned, and so has caught whatever an inner program raised."""
        assert self.program is not None
        return (self.program if self.program.failure is None else self._outer).exit_code

    def _make(self, main: Any, args: tuple[Any, ...], **options: Any) -> Program:
        self.program = Program(main, args, **options | self._options)
        self._prepare(self.program)
        return self.program

    def _run_top_level(self, script: Script, code: CodeType) -> None:
        """Until it is over, `jsloop.run` and `asyncio.run` set the script's loop aside."""
        plain_run, task = asyncio.run, asyncio.current_task()

        def is_top_level() -> bool:
            return (
                asyncio._get_running_loop() is self._outer.loop and asyncio.current_task() is task
            )

        def start(main: Any, args: tuple[Any, ...], **options: Any) -> Any:
            return (self._run_inside if is_top_level() else plain_start)(main, args, **options)

        @functools.wraps(plain_run)
        def asyncio_run(main: Any, **options: Any) -> Any:
            if not is_top_level():
                return plain_run(main, **options)
            return self._run_inside(main, (), ends_with_main=True, debug=options.get("debug"))

        plain_start, asyncio.run = start_program.get(), asyncio_run
        token = start_program.set(start)
        try:
            script.start(code)
        finally:
            asyncio.run = plain_run
            start_program.reset(token)

    def _run_inside(self, main: Any, args: Any, debug: bool | None = None, **options: Any) -> Any:
        outer = self._outer
        outer.is_script = False  # so its errors are a Python program's, in either mode
        outer.scheduler.clock.detach()
        try:
            with outside_any_loop():
                program = self._make(main, args, **options)
                if debug is not None:
                    program.loop.set_debug(debug)
                return program.run()
        finally:
            outer.scheduler.clock.attach(outer.scheduler)
