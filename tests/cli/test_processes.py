"""The command line as a real process: pipes, terminals, signals and kills."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import fastrnn as fr
from tests import CHECKOUT
from tests.cli.support import ROWS, command, run, table

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")
DOCS = CHECKOUT / "docs" / "cli.md"
LONG = table(enumerate(np.sin(np.arange(50_000) / 5).round(3)), ["t", "y"])
TIMEOUT = 300


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(table())  # so that the processes find their model compiled


@contextlib.contextmanager
def started(*arguments, prelude=None, **streams):
    """`fastrnn run`, after any Python in `prelude`. It is killed if it hangs."""
    script = f"{prelude}\nfrom fastrnn._cli import main\nmain()"
    program = [sys.executable, *(["-c", script] if prelude else ["-m", "fastrnn"]), "run"]
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
    with subprocess.Popen([*program, *arguments], text=True, bufsize=1, **streams) as process:
        watchdog = threading.Timer(TIMEOUT, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_pipe_is_answered_line_by_line_and_a_signal_saves(number):
    lines, answers = table().splitlines(True), run(table()).out.splitlines(True)
    with started("-", "--state", "state") as process:
        process.stdin.write(lines[0] + lines[1])
        assert [process.stdout.readline(), process.stdout.readline()] == answers[:2]
        for line, answer in zip(lines[2:31], answers[2:31], strict=True):
            process.stdin.write(line)
            assert process.stdout.readline() == answer
        process.stdin.write(lines[31][:-3])  # half a line, which must not be learned
        process.stdin.flush()
        process.send_signal(number)
        assert process.wait() == 128 + number
        said = process.stderr.read()
    assert "Learned 30 rows" in said
    assert "Traceback" not in said
    assert run(table(ROWS[30:]), "--state", "state").out.splitlines(True)[1:] == answers[31:]


def test_a_pipe_that_never_pauses_is_answered_before_it_has_sent_much():
    with started("-", "--output", "out.csv") as process:
        process.stdin.write("y\n")
        n_sent = 0
        while not Path("out.csv").exists() and process.poll() is None:
            process.stdin.write("1\n")
            n_sent += 1
            time.sleep(0.05)
        process.communicate()
    assert n_sent < 1000
    assert len(Path("out.csv").read_text().splitlines()) == 1 + n_sent


def test_a_signal_in_a_long_file_leaves_the_state_in_step_with_the_output():
    Path("long.csv").write_text(LONG)
    options = "--time", "t", "--state", "state"
    with started("long.csv", *options) as process:
        head = process.stdout.readline()  # it now waits for us, in the middle of a write
        process.terminate()
        first = head + process.stdout.read()
        assert process.wait() == 128 + signal.SIGTERM
    assert 0 < first.count("\n") - 1 == fr.load("state").n_rows < 50_000
    rest = command("run", "long.csv", *options).out.removeprefix(head)
    assert first + rest == command("run", "long.csv", "--time", "t").out


KILL_IN_THE_SECOND_SAVE = """
import os, numpy
from fastrnn._cli import run
run.SECONDS_BETWEEN_SAVES = 0.2
def write_array(file, *arguments, real=numpy.lib.format.write_array, **options):
    real(file, *arguments, **options)
    if os.path.exists("state"):
        os.kill(os.getpid(), 9)
numpy.lib.format.write_array = write_array
"""


def test_a_quiet_pipe_is_saved_at_intervals_and_a_kill_in_a_save_loses_nothing():
    options = "--time", "time", "--state", "state", "--output", "out.csv"
    with started("-", *options, prelude=KILL_IN_THE_SECOND_SAVE) as process:
        process.stdin.write(table(ROWS[:20]))
        wait_until(Path("state").exists)
        process.stdin.write(table(ROWS[20:40], header=None))
        assert process.wait() == -signal.SIGKILL
    assert fr.load("state").n_rows == 20
    assert Path("out.csv").read_text() == run(table(ROWS[:40])).out
    run(table(), *options)
    assert Path("out.csv").read_text() == run(table()).out


KILL_AT_A_CALL = """
import os, shutil
def copy_half(source, file):
    file.write(source.read(50))
    file.flush()
def killing(first):
    def call(*arguments):
        first(*arguments)
        os.kill(os.getpid(), 9)
    return call
"""


@pytest.mark.parametrize(
    "moment",
    [
        "from fastrnn._cli import run; run._Run._learn = killing(run._Run._learn)",
        "real = shutil.copyfileobj; shutil.copyfileobj = lambda source, file: "
        "(killing(copy_half) if str(file.name).endswith('.csv') else real)(source, file)",
        "os.fsync = killing(os.fsync)",
        "from fastrnn._saving import files; files.write = killing(files.write)",
    ],
    ids=["learning", "writing", "before the state", "after the state"],
)
def test_a_resumed_run_that_is_killed_loses_no_row_and_can_be_run_again(moment):
    options = "--time", "time", "--forecast", "2"
    kept = "--state", "state", "--output", "out.csv"
    run(table(ROWS[:20]), *options, *kept)
    rows, expected = Path("out.csv").read_text().splitlines()[:21], run(table(), *options).out
    with started("in.csv", *options, *kept, prelude=KILL_AT_A_CALL + moment) as process:
        assert process.wait() == -signal.SIGKILL
    assert Path("out.csv").read_text().splitlines()[:21] == rows
    assert run(table(), *options, *kept).code == 0
    assert Path("out.csv").read_text() == expected


def test_a_closed_pipe_ends_quietly():
    Path("long.csv").write_text(LONG)
    with started("long.csv") as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait() == 128 + signal.SIGPIPE
        assert not re.search("Error|Exception|Traceback", process.stderr.read())


def test_redirected_streams_cannot_destroy_the_input():
    with Path("in.csv").open() as given, started("-", "--output=in.csv", stdin=given) as process:
        assert "same file" in process.communicate()[1]
    with Path("in.csv").open("a") as appended, started("in.csv", stdout=appended) as process:
        assert "same file" in process.communicate()[1]
    assert Path("in.csv").read_text() == table()


def test_a_terminal_and_nothing_else_shows_a_progress_bar():
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    shown = b""
    with started("in.csv", "--output", "out.csv", stderr=terminal):
        os.close(terminal)
        with contextlib.suppress(OSError):
            while chunk := os.read(screen, 1000):
                shown += chunk
    os.close(screen)
    assert b"%|" in shown
    assert b"Learned 60 rows" in shown
    assert "%|" not in run(table()).err


def test_the_examples_in_the_manual(monkeypatch):
    page = DOCS.read_text()
    script = 'fastrnn() { python -m fastrnn "$@"; }\n' + "".join(
        re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    )
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert fr.load("meter.state").n_rows == 2000
    assert len(Path("predictions.csv").read_text().splitlines()) == 1 + 2000
    assert Path("forecast.png").exists()
    assert "in 2 streams" in done.stderr


def test_the_manual_names_every_option():
    offered = set(re.findall(r"--[a-z-]+", command("run", "--help").out)) - {"--help"}
    assert offered <= set(re.findall(r"`(--[a-z-]+)", DOCS.read_text()))
