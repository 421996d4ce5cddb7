"""The rule that named releases of a runtime load the model."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from modelgate.core.errors import NotApplicableError
from modelgate.core.options import globs
from modelgate.core.options.amounts import nearest
from modelgate.core.options.kinds import NAME_GLOBS, PERMISSION, Option, list_of, scalar
from modelgate.core.options.looser import Given, Ways, if_more_allowed
from modelgate.core.targets import RUNTIME_FAMILIES, Obstacle, RuntimeRelease, Support
from modelgate.rules.rule import Note, Outcome, Problem, Target, rule


class WantedRuntime(NamedTuple):
    # The release as the user wrote it.
    text: str
    release: RuntimeRelease


def _runtime(text: str) -> WantedRuntime:
    match = re.fullmatch(r"\s*([A-Za-z][A-Za-z_-]*?)[\s=@-]*v?(\d{1,6}(?:\.\d{1,6}){0,2})(?:\.x)?\s*", text)
    if match is None:
        raise ValueError(f"`{text}` is not a runtime. Write a family and a version, like `litert 1.4` or `tflite 2.14`")
    if (family := match[1].lower()) not in RUNTIME_FAMILIES:
        hint = nearest(family, list(RUNTIME_FAMILIES))
        raise ValueError(f"`{match[1]}` is not a family.{hint} They are {', '.join(RUNTIME_FAMILIES)}")
    return WantedRuntime(text.strip(), RuntimeRelease.of(f"{family} {match[2]}"))


def _if_dropped(name: str, old: Given, new: Given) -> Ways:
    for was in old.value or ():
        if not any(now.release.family == was.release.family and now.release <= was.release for now in new.value or ()):
            yield "limit", f"no longer needs to load on {was.text}"


@rule(
    "loads-on",
    Option(
        "runtimes",
        list_of(scalar("a runtime, such as litert 1.4", _runtime)).looser_by(_if_dropped),
        "Each is `onnxruntime`, `litert`, `tflite` or `ios`, and a version.",
        required=True,
    ),
    Option("flex", PERMISSION, "The app links the Flex delegate.", default=False),
    Option("custom-ops", NAME_GLOBS.looser_by(if_more_allowed), "The operators that the app registers.", default=()),
)
def loads_on(target: Target, runtimes: Sequence[WantedRuntime], flex: bool, custom_ops: Sequence[str]) -> Outcome:
    """Requires that the named releases of a runtime load the model.

    ## Why
    Models are often updated apart from the app, so a new file meets the runtime of the oldest app still installed. A
    newer converter raises operator versions and opsets without a word.

    ## Fix
    Export as the finding says, or raise the runtime and then this list. A runtime of another format is passed over, so
    one list serves a whole repository. The subject is the operator, type or opset. See [Targets](targets.md).

    ```yaml
    rules:
      loads-on: {runtimes: [litert 1.4, onnxruntime 1.17, ios 16], custom-ops: [MyOp]}
    ```
    """
    support = target.analysis.dialect.support()
    families = list(dict.fromkeys(release.family for release in support.releases)) if support else []
    if support is None or not (own := [runtime for runtime in runtimes if runtime.release.family in families]):
        raise NotApplicableError(f"none of the runtimes is for {target.a_file}")
    obstacles = [
        obstacle
        for obstacle in support.obstacles
        if not (
            flex
            if obstacle.kind == "flex"
            else obstacle.kind == "custom" and globs.matches_any(obstacle.subject, custom_ops)
        )
    ]
    for runtime in own:
        oldest = (support.oldest(family, obstacles) for family in (runtime.release.family, *families))
        first = next(filter(None, oldest), None)
        yield from _judge(runtime, support, obstacles, f"the oldest that loads it is {first}" if first else None)
    yield from (Note(f"loads-on: {reason}") for reason in support.unjudged)


def _judge(runtime: WantedRuntime, support: Support, obstacles: Sequence[Obstacle], oldest: str | None) -> Outcome:
    family, version = runtime.release
    own = {at: release.version for at, release in enumerate(support.releases) if release.family == family}
    below, above = [at for at in own if own[at] <= version][-1:], [at for at in own if own[at] > version][:1]
    # A minor version stands for each of its releases.
    named = below if support.is_complete else [at for at in own if own[at][: len(version)] == version]
    said = set()
    for obstacle in obstacles:
        stopped = [at for at in named or below + above if obstacle.stops >> at & 1]
        # A release lacks what the next one lacks, unless the one before had it.
        if stopped and (named or (above and stopped == below + above)):
            matter, remedy = obstacle.explain(stopped[-1])
            if matter not in said:
                said.add(matter)
                details = tuple(filter(None, (remedy, oldest)))
                yield Problem(f"{runtime.text} does not load it: {matter}", obstacle.subject, details)
    is_settled = named or (
        below and above and not any(obstacle.stops >> at & 1 for obstacle in obstacles for at in below + above)
    )
    if not (said or is_settled):
        nearby = " or ".join(str(support.releases[at]) for at in below + above)
        message = f"{runtime.text} is not in modelgate's tables; name {nearby}, or upgrade modelgate"
        yield Problem(message, runtime.text, tuple(filter(None, [oldest])), unchecked=True)
