"""Calls into a process of its own, for native code that can crash, hang or print: HDF5 and the runtimes."""

import contextlib
import importlib
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from modelgate.core import display, limits
from modelgate.core.errors import writing_temporary

_START = "import sys; sys.path[:] = sys.argv[1:]; from modelgate.core.child import serve; serve()"
_LOG_TAIL = 2000
_PARENT_POLL_SECONDS = 0.5


class RefusedError(Exception):
    """The service could not do what it was asked. It crosses from the child to the caller."""


class StoppedError(Exception):
    """The child died or ran out of time. The message reads on from its name: `stopped with signal 11`."""


class Child:
    """A child process that runs one service object. It starts at the first call, and again after it has stopped."""

    def __init__(self, module: str, name: str, environment: Mapping[str, str] | None = None) -> None:
        """Prepares a child process, which makes one object of the class `name` in `module` for `call` to use."""
        self._service, self._environment = (module, name), environment or {}
        self._process: subprocess.Popen[bytes] | None = None
        self._parent = os.getpid()
        # By process, because a fork inherits a held lock without the thread that would release it.
        self._turns: dict[int, threading.Lock] = {}

    def call(self, method: str, *arguments: Any, seconds: float) -> Any:
        """Calls a method of the service in the child. `seconds` limits the work alone, and not the start of Python."""
        with self._turns.setdefault(os.getpid(), threading.Lock()):
            # A forked copy of this program must not share the pipes.
            if self._process is None or self._parent != os.getpid() or self._process.poll() is not None:
                self._start()
                self._exchange(self._service, limits.CHILD_START_SECONDS)
            answer = self._exchange((method, arguments), seconds)
        if isinstance(answer, RefusedError):
            raise answer
        return answer

    def close(self) -> None:
        process, self._process = self._process, None
        if process and self._parent == os.getpid():
            process.kill()
            with contextlib.suppress(OSError), self._log:
                process.communicate()

    @writing_temporary()
    def _start(self) -> None:
        self.close()
        # The child sees the modules that we see, and none from the current folder, which may be the model's.
        paths = [path for path in sys.path if os.path.abspath(path) != os.getcwd()]
        command = [sys.executable, "-c", _START, *paths, str(Path(__file__).parents[2])]
        self._parent, self._log, pipe = os.getpid(), tempfile.TemporaryFile(), subprocess.PIPE  # noqa: SIM115
        environment = {**os.environ, **self._environment}
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._log, env=environment)

    def _exchange(self, message: object, seconds: float) -> Any:
        process = self._process
        assert process and process.stdin and process.stdout
        started, deadline = time.monotonic(), threading.Timer(seconds, process.kill)
        deadline.start()
        try:
            pickle.dump(message, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            status = process.wait()
            timed_out = time.monotonic() - started >= seconds
            outcome = f"did not finish in {seconds:,} seconds" if timed_out else self._last_words(status)
            raise StoppedError(outcome) from error
        except BaseException:
            self.close()
            raise
        finally:
            deadline.cancel()

    def _last_words(self, status: int) -> str:
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - _LOG_TAIL, 0))
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        how = f"signal {-status}" if status < 0 else f"status {status}"
        return f"stopped with {how}" + (f": {display.shorten(lines[-1], 300)}" if lines else "")


def limit_memory(size: int) -> None:
    """Caps the memory that this process may allocate, on Linux. A service calls it as it starts."""
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (size, size))


def end_with(parent: int) -> None:
    """Makes this process exit soon after its parent does, even if the parent was killed and could not say so."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def serve() -> None:
    end_with(os.getppid())
    # Libraries print from C as well, so the descriptor itself goes to the log.
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    module, name = pickle.load(requests)
    service, answer = getattr(importlib.import_module(module), name)(), None
    while True:
        pickle.dump(answer, answers)
        answers.flush()
        method, arguments = pickle.load(requests)
        try:
            answer = getattr(service, method)(*arguments)
        except RefusedError as error:
            answer = error
