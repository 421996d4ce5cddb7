"""Times whole processes against each other, in turns, so that the machine's mood affects all alike."""

import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

GIB = 2**30
MODELGATE = [str(Path(sys.executable).with_name("modelgate"))]
# The Python that has the frameworks and the peers.
PEER_PYTHON = os.environ.get("PEER_PYTHON", sys.executable)
DEEPBOM = shutil.which("deepbom", path=f"{Path(PEER_PYTHON).parent}{os.pathsep}{os.environ['PATH']}") or "deepbom"
ROUNDS = int(os.environ.get("ROUNDS", "5"))
# A child starts with its parent's peak memory, so a small process stands in between.
_LAUNCHER = (
    "import os, sys, time\n"
    "start = time.perf_counter()\n"
    "_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)\n"
    "os.write(int(sys.argv[1]), f'{time.perf_counter() - start} {usage.ru_maxrss}'.encode())\n"
    "sys.exit(os.waitstatus_to_exitcode(status))"
)


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    # Of the last run.
    output: str


class Row(NamedTuple):
    case: str
    measured: str
    target: str
    # None where there is no target, or a peer would not run.
    met: bool | None


class WouldNotRunError(Exception):
    pass


def python(code, *arguments):
    """A command that runs code in the peers' Python."""
    return [PEER_PYTHON, "-c", code, *map(str, arguments)]


def modelgate(*arguments):
    return [*MODELGATE, *map(str, arguments)]


def git(folder, *arguments):
    author = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid", "-c", "gc.auto=0")
    subprocess.run(["git", *author, *arguments], cwd=folder, check=True, capture_output=True)


def commit_all(folder):
    """Git compares the content of a file that is as new as its index, so they are made old first."""
    for path in Path(folder).rglob("*"):
        if ".git" not in path.parts:
            os.utime(path, (1e9, 1e9))
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "--message", "models")


def on_one_core(command):
    return ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *command]


def run_once(command, cwd=None, allowed=(0,)):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    environment.setdefault("ORT_DISABLE_TELEMETRY", "1")
    reader, writer = os.pipe()
    with os.fdopen(reader) as report:
        launcher = [sys.executable, "-IS", "-c", _LAUNCHER, str(writer), *command]
        done = subprocess.run(launcher, cwd=cwd, env=environment, capture_output=True, text=True, pass_fds=[writer])
        os.close(writer)
        if done.returncode not in allowed:
            raise WouldNotRunError((done.stderr.strip() or done.stdout.strip() or "no output").splitlines()[-1][:200])
        seconds, peak = map(float, report.read().split())
    return Cost(seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024), done.stdout)


def race(*commands, cwd=None, allowed=(0,), rounds=ROUNDS):
    """The median time and the peak memory of each command, after a run that warms the caches."""
    runs = [[run_once(command, cwd, allowed) for command in commands] for _ in range(rounds + 1)][1:]
    return [
        Cost(statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs), costs[-1].output)
        for costs in zip(*runs, strict=True)
    ]


def at_most(case, ours, other, ratio, of):
    """Our time may be at most `ratio` times the other's."""
    measured = f"{ours.seconds / other.seconds:.2f}x ({ours.seconds:.3g} s against {other.seconds:.3g} s)"
    return Row(case, measured, f"at most {ratio:g}x {of}", ours.seconds <= ratio * other.seconds)


def faster(case, ours, other, ratio, than):
    measured = f"{other.seconds / ours.seconds:.1f}x faster ({ours.seconds:.2f} s against {other.seconds:.2f} s)"
    return Row(case, measured, f"{ratio:g}x faster than {than}", ours.seconds * ratio <= other.seconds)


def memory(case, ours, megabytes):
    return Row(case, f"{ours.megabytes:.0f} MB", f"at most {megabytes:.0f} MB resident", ours.megabytes <= megabytes)


def adds(case, costs, ratio, of):
    """The first less the second, against the third less the fourth."""
    added, allowed = costs[0].seconds - costs[1].seconds, costs[2].seconds - costs[3].seconds
    measured = f"{added / allowed:.2f}x ({added:+.2f} s against {allowed:.2f} s)"
    return Row(case, measured, f"adds at most {ratio:g}x {of}", added <= ratio * allowed)
