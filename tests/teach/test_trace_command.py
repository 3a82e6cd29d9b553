"""`jsloop trace`: the timeline, the files it writes, and how it ends."""

import json
import os
import signal
import subprocess
import sys
import threading

import pytest

import jsloop

from support import cli, write_script

CLASSIC = """\
    from jsloop import Promise, set_timeout

    def tock():
        print("timer")

    set_timeout(tock, 0)
    Promise.resolve().then(lambda: print("then"))
    print("end")
"""


def trace(folder, source, *options, **keywords):
    return cli("trace", write_script(folder, source), *options, cwd=folder, **keywords)


def test_a_piped_timeline_is_plain_and_follows_the_output(tmp_path):
    result = trace(tmp_path, CLASSIC, "--virtual-time")
    output, _, timeline = result.stdout.partition("\n\n")
    assert (result.returncode, result.stderr, output) == (0, "", "end\nthen\ntimer")
    assert "\x1b" not in timeline
    rows = [" ".join(line.split()) for line in timeline.splitlines()]
    assert [row for row in rows if row[:1].isdigit()] == [
        "0.0 ms script script.py",
        '0.0 ms microtask lambda: print("then")',
        "1.0 ms timers tock",
        "1.0 ms exit Every queue is empty and nothing is waiting, so the program ends.",
    ]
    assert rows[rows.index("1.0 ms timers tock") + 1].endswith("one microtask had to run first.")
    assert "line 4 > timer" in rows


def test_a_terminal_gets_colour_but_never_the_scripts_control_codes(tmp_path):
    source = r"print('\x1b]0;title\x07 [bold]markup')"
    result = trace(tmp_path, source, env=os.environ | {"FORCE_COLOR": "1", "TERM": "xterm"})
    timeline = result.stdout.partition("Timeline")[2]
    assert "\x1b[" in timeline
    assert "\x1b]" not in timeline
    assert "[bold]markup" in timeline


@pytest.mark.parametrize("start", ["jsloop.run(main)", "asyncio.run(main())"])
def test_a_script_that_starts_its_own_loop_is_traced(tmp_path, start):
    source = f"""\
        import asyncio, sys, jsloop

        async def main():
            await jsloop.sleep(60_000)
            print("slept", *sys.argv[1:])

        print("before")
        {start}
        print("after")
    """
    result = trace(tmp_path, source, "--virtual-time", "well")
    rows = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert (result.returncode, result.stderr) == (0, "")
    assert [row for row in rows if ">" in row] == [
        "line 7 > before",
        "line 5 > slept well",
        "line 9 > after",
    ]
    assert "60,000.0 ms microtask main" in rows


def test_a_failing_script_gives_its_traceback_its_files_and_its_exit_code(tmp_path):
    source = "import jsloop\njsloop.set_timeout(lambda: 1 / 0)\n"
    result = trace(tmp_path, source, "--html", "a.html", "--perfetto", "a.json")
    assert result.returncode == 1
    assert "ZeroDivisionError" in result.stderr
    assert "teach" not in result.stderr
    assert "ends the program" in (tmp_path / "a.html").read_text("utf-8")
    assert "ends the program" in (tmp_path / "a.json").read_text("utf-8")


@pytest.mark.slow
def test_an_endless_script_gets_a_short_timeline(tmp_path):
    source = "import jsloop\ndef again(): jsloop.queue_microtask(again)\nagain()\n"
    result = trace(tmp_path, source, "--max-steps", "3000")
    assert result.returncode == 1
    assert "more callbacks like these" in result.stdout
    assert len(result.stdout.splitlines()) < 40
    assert "--max-steps" in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_ends_the_script_and_shows_the_recording(tmp_path):
    source = "import jsloop\njsloop.set_interval(lambda: print('beat', flush=True), 100)\n"
    command = [sys.executable, "-m", "jsloop", "trace", write_script(tmp_path, source)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert "Stopped by Ctrl-C" in process.stdout.read()
    assert process.returncode == 130


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_while_the_loop_sleeps_finds_no_callback_running():
    def main():
        jsloop.set_timeout(print, 60_000)
        jsloop.set_timeout(lambda: interrupter.start())

    interrupter = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    last = jsloop.trace(main).steps[-1]
    assert last.sentence.startswith("Stopped by Ctrl-C")
    assert (last.callback, last.stack) == ("", ())


def test_a_file_as_an_editor_saves_it_gives_the_same_timeline(tmp_path):
    source = 'import jsloop\njsloop.set_timeout(lambda: print("café"), 5)\n'
    clean = trace(tmp_path, source, "--virtual-time")
    saved = tmp_path / "mes leçons" / "script.py"
    saved.parent.mkdir()
    saved.write_text(source, "utf-8-sig", newline="\r\n")
    assert 'lambda: print("café")' in clean.stdout
    assert cli("trace", saved, "--virtual-time").stdout == clean.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--html", "nowhere/a.html"], "there is no folder 'nowhere'"),
        (["--html", "script.py"], "won't overwrite 'script.py'"),
        (["--html", "."], "it is a folder"),
        (["--html", "a", "--perfetto", "a"], "a file each"),
        (["--max-steps", "0"], "must be above zero"),
    ],
)
def test_bad_options_are_refused_before_the_script_runs(tmp_path, options, message):
    result = trace(tmp_path, "print('ran')", *options)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_syntax_error_is_shown_as_python_shows_it(tmp_path):
    result = trace(tmp_path, "print(")
    assert result.returncode == 1
    assert "SyntaxError" in result.stderr
    assert "Traceback" not in result.stderr


def test_perfetto_gets_nested_slices_and_the_time_spent_in_each_queue(tmp_path):
    source = CLASSIC.replace('print("timer")', "say()") + "    def say(): print('timer')\n"
    trace(tmp_path, source, "--virtual-time", "--perfetto", "a.json")
    events = json.loads((tmp_path / "a.json").read_text("utf-8"))["traceEvents"]
    slices = {event["name"]: event for event in events if event["ph"] == "X"}
    outer, inner = slices["tock"], slices["say"]
    assert set(slices) == {"script.py", 'lambda: print("then")', "tock", "say"}
    assert (
        1000 <= outer["ts"] < inner["ts"] < inner["ts"] + inner["dur"] < outer["ts"] + outer["dur"]
    )
    assert "it is a task" in outer["args"]["why"]
    spans = {ph: [(e["id"], e["name"]) for e in events if e["ph"] == ph] for ph in "be"}
    assert spans["b"] == spans["e"] == [(0, "timers"), (1, "microtasks"), (2, "due")]


def test_a_print_after_the_loop_belongs_to_no_callback(tmp_path):
    source = "import jsloop\njsloop.run(jsloop.set_timeout, print, 5, 'timer')\nprint('after')\n"
    timeline = cli("trace", write_script(tmp_path, source)).stdout
    assert "outside any callback" in timeline.partition("> timer")[2].partition("> after")[0]
