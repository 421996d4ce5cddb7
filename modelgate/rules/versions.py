"""Rules against files that are newer than the runtime that has to load them."""

import re
from collections.abc import Mapping

from modelgate.core import display
from modelgate.core.model import Op
from modelgate.core.options.kinds import INTEGER, Option, map_of, scalar
from modelgate.core.options.looser import Given, Ways, if_any_raised, if_raised
from modelgate.rules.rule import Outcome, Problem, Target, rule
from modelgate.rules.wording import type_matches

_DOTTED = r"\d{1,9}(\.\d{1,9}){0,3}"
_LIMIT = Option("limit", INTEGER, "The newest that passes.", required=True)


def _limit_for(kind: str, limits: Mapping[str, int]) -> int | None:
    matching = [most for glob, most in limits.items() if type_matches(kind, glob)]
    return limits.get(kind, limits.get(kind.lower(), matching[-1])) if matching else None


def _if_any_freer(name: str, old: Given, new: Given) -> Ways:
    """Returns how a change to a mapping of version limits may loosen them.

    A new key can lift what a glob limited, and so can a new order.
    """
    before, after = old.value or {}, new.value or {}
    globs = [[key for key in limits if "*" in key or "?" in key] for limits in (before, after)]
    # Two globs may overlap in types that neither spells, and the later one wins there.
    may_override = globs[0] != globs[1] and any(
        after[later] > most
        for glob, most in before.items()
        if glob in globs[0] and glob in after
        for later in globs[1][globs[1].index(glob) + 1 :]
        if later not in globs[0][globs[0].index(glob) + 1 :]
    )
    limits = ((_limit_for(kind, before), _limit_for(kind, after)) for kind in (*before, *after))
    if may_override or any(was is not None and (now is None or now > was) for was, now in limits):
        yield "limit", f"{name} changed from {old} to {new}"


def _dotted(text: str) -> tuple[int, ...]:
    version = text.strip().removeprefix("v").removesuffix(".x")
    if not re.fullmatch(_DOTTED, version):
        raise ValueError(f"`{text}` is not a version. Write it like 2.14 or 2.14.0")
    return tuple(map(int, version.split(".")))


@rule(
    "max-opset",
    _LIMIT,
    Option("domains", map_of(INTEGER, "limits by domain").looser_by(if_any_raised), "Limits for other domains."),
)
def max_opset(target: Target, limit: int, domains: Mapping[str, int] | None) -> Outcome:
    """Limits the version of the operator set of an ONNX, ORT or OpenVINO model.

    ## Why
    Exporters raise their default opset from release to release, and a runtime refuses one that is newer than it knows.

    ## Fix
    Export with `opset_version` at the limit, or upgrade the runtime and then the limit. `limit` is for the default
    domain. The subject is the domain.

    ```yaml
    rules:
      max-opset: {limit: 17, domains: {ai.onnx.ml: 3}}
    ```
    """
    target.require("opsets", "opset")
    opsets, default = target.model.opsets, target.analysis.format.default_opset
    for domain, most in {default: limit, **(domains or {})}.items():
        if (version := opsets.get("" if domain == default else domain, 0)) > most:
            message = f"{domain} opset {version} is newer than the limit of {most}"
            yield Problem(message, domain, (f"export it at opset {most}",), version, most)


@rule("max-ir-version", _LIMIT)
def max_ir_version(target: Target, limit: int) -> Outcome:
    """Limits the IR version of an ONNX file.

    ## Why
    The `onnx` package stamps a new model with its own IR version, whatever the opset. An older runtime then refuses
    the file although it has every operator.

    ## Fix
    Set `model.ir_version` before saving, if the model uses no newer feature, or export with an older `onnx`.

    ```yaml
    rules:
      max-ir-version: 9
    ```
    """
    target.require("ir_version", "IR version")
    if (version := target.model.format_version or 0) > limit:
        advice = f"set model.ir_version = {limit} before saving, if it uses no newer feature"
        yield Problem(
            f"IR version {version} is newer than the limit of {limit}", "ir_version", (advice,), version, limit
        )


@rule(
    "max-op-versions",
    Option(
        "limits", map_of(INTEGER, "versions by operator").looser_by(_if_any_freer), "By type or glob.", required=True
    ),
)
def max_op_versions(target: Target, limits: Mapping[str, int]) -> Outcome:
    """Limits the version of each TFLite operator.

    ## Why
    A newer converter can choose a newer version of the same operator, such as `FULLY_CONNECTED` 12 for per-channel
    weights. Apps that are already installed then fail with "Didn't find op for builtin opcode".

    ## Fix
    Convert with the TensorFlow release that matches the runtime, or without the feature that needs the new version.
    An operator's own limit wins over a glob, and a later glob over an earlier. One that nothing matches is not limited.

    ```yaml
    rules:
      max-op-versions: {FULLY_CONNECTED: 9, "*CONV_2D": 5}
    ```
    """
    target.require("op_versions", "operator versions")
    by_type = {kind: most for kind in target.model.op_counts if (most := _limit_for(kind, limits)) is not None}
    newer: dict[str, list[Op]] = {}
    for _, op in target.model.find_ops(by_type.__contains__):
        if op.version > by_type[op.type]:
            newer.setdefault(op.type, []).append(op)
    for kind, ops in sorted(newer.items()):
        version, most = max(op.version for op in ops), by_type[kind]
        details = (f"at: {display.listing([op.name for op in ops])}", "convert with the runtime's own release")
        yield Problem(f"{kind} version {version} is newer than the limit of {most}", kind, details, version, most)


@rule(
    "max-runtime-version",
    Option(
        "limit",
        scalar("a version, such as 2.14", _dotted).looser_by(if_raised),
        "The oldest runtime in use, as a TensorFlow release.",
        required=True,
    ),
)
def max_runtime_version(target: Target, limit: tuple[int, ...]) -> Outcome:
    """Limits the TensorFlow Lite version that a TFLite model says it needs.

    ## Why
    Models are often updated apart from the app, so a new file meets the runtime of the oldest app still installed.

    ## Fix
    Convert with the TensorFlow release that matches the runtime. A limit of `2.14` passes every `2.14.x`. The converter
    writes `min_runtime_version`; a file without it is unchecked.

    The limit is a TensorFlow release, since those are the numbers in the file. LiteRT counts anew from 1.0; `loads-on`
    takes either, and goes by the operators.

    ```yaml
    rules:
      max-runtime-version: 2.14
    ```
    """
    target.require("runtime_version", "minimum runtime version")
    stated, most = re.match(_DOTTED, target.model.min_runtime_version or ""), ".".join(map(str, limit))
    if stated is None:
        message = "the file does not say which runtime it needs; use loads-on or max-op-versions"
        yield Problem(message, "min_runtime_version", unchecked=True)
    elif _dotted(stated[0])[: len(limit)] > limit:
        message = f"it needs runtime {stated[0]}, which is newer than the limit of {most}"
        yield Problem(
            message,
            "min_runtime_version",
            (f"these are TensorFlow's numbers, not LiteRT's: convert it with TensorFlow {most}",),
        )
