"""The commands as functions that print nothing. They import the rest when called, which keeps the package light."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, SupportsIndex

from modelgate.core.errors import ModelgateError

if TYPE_CHECKING:
    from modelgate.core.results.check import CheckResult
    from modelgate.core.results.inspect import InspectResult

Path = str | os.PathLike[str]


def inspect(
    path: Path,
    *,
    tags: str | Iterable[str] | None = None,
    signature: str | None = None,
    checkpoint: Path | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
) -> InspectResult:
    """What is in a model, as `modelgate inspect --format json` gives it. Raises ModelgateError if it cannot be read."""
    from modelgate.formats import loading
    from modelgate.sources.paths import normalize
    from modelgate.sources.stack import Stack
    from modelgate.tools.inspect import inspection

    options = loading.read_options(tags, signature, checkpoint)
    return inspection.inspect(loading.load(Stack(), normalize(path), options, _shapes(input_shapes)))


def check(
    paths: Path | Iterable[Path] = ".",
    config: Path | None = None,
    *,
    strict: bool = False,
    base: str | None = None,
    baseline: Path | None = None,
    fetch: bool = False,
    tags: str | Iterable[str] | None = None,
    signature: str | None = None,
    checkpoint: Path | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
) -> CheckResult:
    """Check models, as `modelgate check --format json` does. The result is true if they passed.

    `base` is a git revision or "auto", `baseline` a saved baseline, and `fetch` lets Git LFS objects be downloaded.

    A model that fails or cannot be read is part of the result. A bad config, a base that cannot be had, or nothing to
    check, raises ModelgateError.
    """
    from modelgate.formats import loading
    from modelgate.gate import engine
    from modelgate.gate.request import Request
    from modelgate.sources.paths import normalize

    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    options = loading.read_options(tags, signature, checkpoint)
    request = Request(None if config is None else normalize(config), strict, options, _shapes(input_shapes))
    request = request._replace(base=base, baseline=None if baseline is None else normalize(baseline), fetch=fetch)
    return engine.check([os.fspath(path) for path in listed], request)


def _shapes(given: Mapping[str, Sequence[int]] | None) -> dict[str, tuple[int, ...]]:
    for name, sizes in (given or {}).items():
        if not all(isinstance(size, SupportsIndex) and size.__index__() >= 0 for size in sizes):
            raise ModelgateError(f"the shape {sizes!r} given for {name} is not whole sizes, such as [1, 224, 224, 3].")
    return {name: tuple(map(int, sizes)) for name, sizes in (given or {}).items()}
