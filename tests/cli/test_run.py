import signal
import subprocess
import sys
import zipfile

import pytest

from support import cli, python, write_script


@pytest.fixture
def run_script(tmp_path):
    return lambda source, *args: cli("run", write_script(tmp_path, source), *args)


@pytest.mark.slow
def test_top_level_await_and_ticks_before_microtasks(run_script, backend):
    source = """
        from jsloop import *
        queue_microtask(print, "microtask")
        next_tick(print, "tick")
        print(await sleep(1, "awaited"))
        set_timeout(print, 1, "timer")
    """
    result = run_script(source, "--backend", backend)
    assert (result.stdout.split(), result.stderr) == (["tick", "microtask", "awaited", "timer"], "")


def test_a_script_is_loaded_as_python_loads_it(tmp_path):
    folder = tmp_path / "my café"
    folder.mkdir()
    write_script(folder, "name = 'sibling'", "sibling.py")
    source = """
        "docstring"
        import pickle, sys, sibling
        class Point: pass
        print(__name__, __file__, __doc__, __package__, __spec__, sys.argv, sys.path[0])
        print(sibling.name, type(pickle.loads(pickle.dumps(Point()))), ascii("é"))
    """
    script = write_script(folder, source)
    script.write_bytes(b"\xef\xbb\xbf" + script.read_bytes().replace(b"\n", b"\r\n"))
    arguments = ["my café/script.py", "-x", "--mode", "--help"]
    ours = cli("run", *arguments, cwd=tmp_path)
    assert (ours.stdout, ours.stderr) == (python(*arguments, cwd=tmp_path).stdout, "")


@pytest.mark.slow
def test_a_coding_line_a_folder_an_archive_and_standard_input_all_load(tmp_path):
    source = b"# coding: latin-1\nprint(ord('\xe9'))"
    (tmp_path / "__main__.py").write_bytes(source)
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        archive.writestr("__main__.py", source)
    results = [cli("run", tmp_path / name) for name in ("__main__.py", ".", "app.zip")]
    results.append(cli("run", "-", input="print(233)"))
    assert [result.stdout for result in results] == ["233\n"] * 4


def test_options_after_a_double_dash_are_the_scripts(run_script):
    result = run_script("import sys; print(sys.argv[1:])", "--mode=browser", "--", "--mode", "x")
    assert result.stdout == "['--mode', 'x']\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    "call", ["jsloop.run(main)", "asyncio.run(main())", "start(main)", "cli()"]
)
def test_a_script_that_starts_its_own_loop_gets_the_options(run_script, call):
    source = f"""
        import asyncio, jsloop
        from jsloop import run as start
        async def main():
            await asyncio.sleep(3600)
            return jsloop.performance.now()
        def cli():
            return asyncio.run(main())
        if __name__ == "__main__":
            print({call})
    """
    assert run_script(source, "--virtual-time").stdout == "3600000.0\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "code", "message"),
    [
        ("process.exit(3)", 3, ""),
        ("process.exit_code = 4", 4, ""),
        ("raise SystemExit('goodbye')", 1, "goodbye"),
        ("Promise.reject(KeyError())", 1, "Unhandled promise rejection"),
        ("process.on('uncaught_exception', lambda: 1 / 0); next_tick(int, 'x')", 7, "ZeroDivision"),
        ("await Promise(lambda: None)", 13, "script.py:2 never ends"),
        ("await Promise(lambda ok: set_timeout(ok, 5000).unref())", 13, "never ends"),
    ],
)
def test_exit_codes_are_nodes(run_script, source, code, message):
    result = run_script(f"from jsloop import Promise, process, next_tick, set_timeout\n{source}")
    assert (result.returncode, message in result.stderr) == (code, True)
    assert bool(result.stderr) == bool(message)


def test_a_traceback_has_the_users_frames_and_the_line_that_scheduled(run_script):
    source = """
        from jsloop import set_immediate
        def explode():
            raise ValueError("boom")
        set_immediate(explode)
    """
    result = run_script(source)
    files = [line for line in result.stderr.splitlines() if line.startswith("  File")]
    assert [line.partition("script.py")[2] for line in files] == [
        '", line 4, in explode',
        '", line 5, in <module>',
    ]
    assert result.returncode == 1


def test_in_browser_mode_a_script_goes_on_after_an_error(run_script):
    source = "import jsloop\njsloop.set_timeout(print, 1, 'went on')\n1 / 0"
    result = run_script(source, "--mode", "browser")
    assert (result.stdout, result.returncode) == ("went on\n", 1)
    assert "ZeroDivisionError" in result.stderr


def test_mistakes_get_a_short_message(run_script, tmp_path):
    missing, syntax = cli("run", "nope.py"), run_script("print(")
    assert missing.stderr == "jsloop: can't open 'nope.py': No such file or directory\n"
    assert "SyntaxError" in syntax.stderr
    assert "Traceback" not in syntax.stderr
    assert (missing.returncode, syntax.returncode) == (2, 1)
    assert "jsloop run a.py" in cli("a.py").stderr


ENDLESS = {
    "microtasks": "def again(): jsloop.queue_microtask(again)\n    again()",
    "ticks": "def again(): jsloop.next_tick(again)\n    again()",
    "thens": "def again(): jsloop.Promise.resolve().then(again)\n    again()",
    "immediates": "def again(): jsloop.set_immediate(again)\n    again()",
    "awaits": "while True: await jsloop.Promise.resolve()",
    "sleep(0)": "while True: await asyncio.sleep(0)",
    "nothing": "pass",
}
STARTS = {
    "run": "jsloop.run(main, backend=sys.argv[1])",
    "Runner": "with asyncio.Runner(loop_factory=factory) as runner: runner.run(main())",
}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends a Unix signal")
@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("endless", ENDLESS)
def test_one_ctrl_c_stops_anything(tmp_path, backend, endless, start):
    source = f"""
import asyncio, signal, sys, jsloop
signal.signal(signal.SIGINT, signal.default_int_handler)
async def main():
    jsloop.next_tick(lambda: print("running", flush=True))
    {ENDLESS[endless]}
    await asyncio.sleep(3600)
factory = lambda: jsloop.new_event_loop(backend=sys.argv[1])
{STARTS[start]}
"""
    command = [sys.executable, write_script(tmp_path, source), backend]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            assert child.stdout.readline() == b"running\n"
            child.send_signal(signal.SIGINT)
            errors = child.communicate(timeout=60)[1]
        finally:
            child.kill()
    assert errors.endswith(b"KeyboardInterrupt\n")


def test_exiting_from_a_plain_task_while_a_thread_works_is_quiet(run_script, backend):
    source = """
        import asyncio, threading
        from jsloop import process
        async def leave():
            process.exit(5)
        loop = asyncio.get_running_loop()
        loop.run_in_executor(None, threading.Event().wait, 0.3)
        task = loop.create_task(leave())
    """
    result = run_script(source, "--backend", backend)
    assert (result.returncode, result.stderr) == (5, "")


def test_a_script_that_starts_a_second_loop_is_told_what_to_do(run_script):
    result = run_script("import asyncio\nasyncio.Runner().run(asyncio.sleep(0))")
    assert result.returncode == 1 and "Write `await main()` at the top level" in result.stderr


def test_a_loop_in_another_thread_does_not_get_the_scripts_options(run_script):
    source = """
        import asyncio
        async def main():
            print(await asyncio.to_thread(asyncio.run, asyncio.sleep(0, "inner")))
        asyncio.run(main())
    """
    assert run_script(source, "--virtual-time").stdout == "inner\n"
