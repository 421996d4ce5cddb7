"""The commands as functions that print nothing. They import the rest when called, which keeps the package light."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex

from modelgate.core.errors import ModelgateError

if TYPE_CHECKING:
    from modelgate.core.results.check import CheckResult
    from modelgate.core.results.diff import DiffResult
    from modelgate.core.results.inspect import InspectResult
    from modelgate.core.setup import Setup

Path = str | os.PathLike[str]


def inspect(
    path: Path,
    *,
    tags: str | Iterable[str] | None = None,
    signature: str | None = None,
    checkpoint: Path | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    target: str | None = None,
    context: int | None = None,
    batch: int | None = None,
    cache_dtype: str | None = None,
    compressed: bool = False,
    digest: bool = False,
    fetch: bool = False,
    max_download: int | None = None,
) -> InspectResult:
    """Returns what is in a model, as `modelgate inspect --format json` does.

    Raises ModelgateError if it is unreadable.
    """
    from modelgate.formats import loading
    from modelgate.formats.options import read_options
    from modelgate.sources import session
    from modelgate.sources.paths import given
    from modelgate.sources.stack import Stack
    from modelgate.tools.inspect import inspection

    options = read_options(tags, signature, checkpoint)
    setup = _setup(target, context, batch, cache_dtype)._replace(wanted=frozenset(["compressed_bytes"] * compressed))
    with session.begun(fetch, max_download):
        analysis = loading.load(Stack(fetch=fetch), given(path), options, _shapes(input_shapes), setup)
        return inspection.with_digest(inspection.inspect(analysis), analysis, digest)


def check(
    paths: Path | Iterable[Path] = ".",
    config: Path | Mapping[str, Any] | None = None,
    *,
    strict: bool = False,
    base: str | None = None,
    baseline: Path | None = None,
    policy: Path | None = None,
    plugins: Path | Iterable[Path] = (),
    fail_on_loosened: bool = False,
    against: Path | None = None,
    allow_urls: str | Iterable[str] = (),
    max_download: int | None = None,
    fetch: bool = False,
    tags: str | Iterable[str] | None = None,
    signature: str | None = None,
    checkpoint: Path | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
) -> CheckResult:
    """Check models, as `modelgate check --format json` does. The result is true if they passed.

    `config` is a file, or a mapping with the same keys, whose paths start at the current folder.
    `base` is a git revision or "auto", `baseline` a saved baseline, and `against` another model or release.
    `fetch` allows downloads of `max_download` bytes in all, and `allow_urls` are the prefixes that a config may name.
    `policy` is a second config, by its file or its pack's name, and `plugins` are Python files with rules.

    A model that fails or cannot be read is part of the result. A bad config, a base that cannot be had, or nothing to
    check, raises ModelgateError.
    """
    from modelgate.config.documents import Inline
    from modelgate.formats.options import read_options
    from modelgate.gate import engine
    from modelgate.gate.request import Request
    from modelgate.sources import session
    from modelgate.sources.paths import given

    with session.begun(fetch, max_download, _listed(allow_urls)):
        request = Request(
            config=Inline.of(config) if isinstance(config, Mapping) else None if config is None else given(config),
            strict=strict,
            read_options=read_options(tags, signature, checkpoint),
            input_shapes=_shapes(input_shapes),
            base=base,
            baseline=None if baseline is None else given(baseline),
            fetch=fetch,
            policy=None if policy is None else os.fspath(policy),
            plugins=_listed(plugins),
            fail_on_loosened=fail_on_loosened,
            against=None if against is None else os.fspath(against),
        )
        return engine.check(_listed(paths), request)


def diff(
    old: Path,
    new: Path,
    *,
    inputs: Path | None = None,
    labels: Path | None = None,
    fetch: bool = False,
    max_download: int | None = None,
    tags: str | Iterable[str] | None = None,
    signature: str | None = None,
    checkpoint: Path | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
) -> DiffResult:
    """What changed between two models, as `modelgate diff --format json` gives it. Either may be `REV:path`.

    With `inputs`, a file of samples or "random", both are run. `labels` is an array of that file, or an .npy file.
    Raises ModelgateError if either cannot be read, or cannot be run when asked.
    """
    from modelgate.formats.options import read_options
    from modelgate.sources import session
    from modelgate.tools import diff

    options = read_options(tags, signature, checkpoint)
    samples, classes = (None if path is None else os.fspath(path) for path in (inputs, labels))
    with session.begun(fetch, max_download):
        return diff.diff(os.fspath(old), os.fspath(new), options, _shapes(input_shapes), fetch, samples, classes)


def _listed(paths: Path | Iterable[Path]) -> tuple[str, ...]:
    return (os.fspath(paths),) if isinstance(paths, str | os.PathLike) else tuple(os.fspath(path) for path in paths)


def _setup(target: str | None, context: int | None, batch: int | None, cache_dtype: str | None) -> Setup:
    from modelgate.core.options import amounts
    from modelgate.core.setup import MICROCONTROLLERS, Setup

    if target not in (None, *MICROCONTROLLERS):
        raise ModelgateError(f"`{target}` is not a target. They are {', '.join(MICROCONTROLLERS)}.")
    try:
        context, batch = (None if number is None else amounts.positive(str(number)) for number in (context, batch))
        return Setup(frozenset(), target, context, batch, cache_dtype and amounts.cache_dtype(cache_dtype))
    except ValueError as error:
        raise ModelgateError(f"{error}.") from error


def _shapes(given: Mapping[str, Sequence[int]] | None) -> dict[str, tuple[int, ...]]:
    for name, sizes in (given or {}).items():
        if not all(isinstance(size, SupportsIndex) and size.__index__() >= 0 for size in sizes):
            raise ModelgateError(f"the shape {sizes!r} given for {name} is not whole sizes, such as [1, 224, 224, 3].")
    return {name: tuple(map(int, sizes)) for name, sizes in (given or {}).items()}
