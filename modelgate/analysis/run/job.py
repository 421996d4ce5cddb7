"""What passes between modelgate and the driver of a runtime."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from modelgate.core.model import Port, TensorKey


class Tap(NamedTuple):
    """A tensor to return from each run: an output of the model, or an operator's first input or output."""

    tensor: TensorKey | None
    # The operators to go through from the entry graph, each by its place in its graph. Empty for an output.
    path: tuple[int, ...] = ()
    is_input: bool = False


class Job(NamedTuple):
    # The model and its checkpoint are local files, wherever they came from.
    path: str
    files: tuple[str, ...]
    format: str
    tags: tuple[str, ...]
    signature: str | None
    # The entry graph's place in the file.
    graph: int
    inputs: tuple[Port, ...]
    taps: tuple[Tap, ...]
    # It has variables that only loading it again resets.
    has_state: bool = False
    # How many threads one inference may use; 0 leaves that to the runtime.
    threads: int = 0

    @property
    def wants_only_outputs(self) -> bool:
        """Says whether the job asks for no inner tensor, so that the runtime may optimize the graph."""
        return not any(tap.path for tap in self.taps)


class Driver(Protocol):
    """The interface of a runtime's driver: it loads a model, and runs it on one feed at a time."""

    version: str
    # What the runtime raises when it cannot load or run a model.
    errors: tuple[type[Exception], ...]

    def load(self, job: Job) -> None: ...

    def run(self, feed: Sequence[Any]) -> list[Any]:
        """Runs the model once.

        It takes an array for each input, and returns one for each tensor that the job asks for.
        """


@runtime_checkable
class ProfilingDriver(Protocol):
    """A driver whose runtime has a profiler."""

    def profile(self, job: Job, feed: Sequence[Any], runs: int) -> Iterable[tuple[str, float]]:
        """Loads the model again and runs it several times. Yields operator types with seconds that they took in all."""
