"""A cancelled run leaves nothing behind."""

import errno
import os
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import pytest

from tests.support import FIXTURES, ROOT, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

# The command is replaced by work that never ends: in forked workers, each with a child and a temporary file.
STUCK = """
import os, sys, tempfile
from modelgate import cli
from modelgate.cli.commands import check
from modelgate.core.child import Child
from modelgate.gate import workers

def work(path):
    tempfile.mkstemp()
    Child("tests.end_to_end.test_cancelling", "Sleeper").call("sleep", os.getcwd(), seconds=600)

check.run = lambda arguments: list(workers.each(work, "abcdefghijklmnop", 2))
sys.argv = ["modelgate", "check", "-o", "report.txt"]
cli.run()
"""
FORKS = """
import os, threading, time
from modelgate.core.child import Child

child = Child("tests.end_to_end.test_cancelling", "Sleeper")
threading.Thread(target=lambda: child.call("sleep", ".", seconds=60), daemon=True).start()
while not any(name.endswith(".pids") for name in os.listdir()):
    time.sleep(0.02)
if not os.fork():
    os.write(1, child.call("answer", seconds=60))
    os._exit(0)
os.wait()
os._exit(0)
"""


class Sleeper:
    def sleep(self, folder):
        Path(folder, f"{os.getpid()}-{os.getppid()}.pids").touch()
        time.sleep(600)

    def answer(self):
        return b"awake"


def until(holds):
    for _ in range(3000):
        if holds():
            return True
        time.sleep(0.02)
    return False


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def start(code, project):
    (project / "scratch").mkdir()
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(project / "scratch")}
    return subprocess.Popen(
        [sys.executable, "-c", code], env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_no_process_outlives_the_run(project, number):
    report = write("report.txt", "passed")
    with start(STUCK, project) as process:
        assert until(lambda: len(list(project.glob("*.pids"))) == 2)
        process.send_signal(number)
        _, said = process.communicate(timeout=60)
    pids = [pid for path in project.glob("*.pids") for pid in path.stem.split("-")]
    assert len(pids) == 4 and until(lambda: not any(map(is_running, pids)))
    if number == signal.SIGTERM:
        assert (process.returncode, said, os.listdir("scratch")) == (130, "modelgate: interrupted\n", [])
        assert "interrupted" in report.read_text()


def test_a_fork_does_not_wait_for_a_thread_that_it_lacks(project):
    with start(FORKS, project) as process:
        assert process.communicate(timeout=60)[0] == "awake"


def test_a_full_temporary_folder_is_no_bug(project, run, monkeypatch):
    def full(*arguments, **settings):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with zipfile.ZipFile("app.apk", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(FIXTURES / "core/kws.tflite", "assets/kws.tflite")
    monkeypatch.setattr(tempfile, "mkstemp", full)
    result = run("check", "app.apk")
    assert (result.code, "TMPDIR" in result.out, "bug" in result.out + result.err) == (2, True, False)
