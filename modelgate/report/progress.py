"""Progress bars on stderr, for work that turns out to be slow."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from modelgate.core.display import inert
from modelgate.core.progress import Advance

# Quick runs pay neither for a flickering bar nor for importing tqdm.
_PATIENCE_SECONDS = 0.5
_LAYOUT = "{desc} {bar} {percentage:3.0f}% {remaining}"


@contextmanager
def bar(description: str, total: int) -> Iterator[Advance]:
    started, completed, shown = time.monotonic(), 0, None

    def advance(done: int) -> None:
        nonlocal completed, shown
        completed += done
        if shown is None and time.monotonic() - started > _PATIENCE_SECONDS:
            from tqdm import tqdm

            shown = stack.enter_context(
                tqdm(None, inert(description), total, False, initial=completed, bar_format=_LAYOUT)
            )
        elif shown is not None:
            shown.update(done)

    with ExitStack() as stack:
        yield advance
