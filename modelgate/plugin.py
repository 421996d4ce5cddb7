"""The API for writing your own rules and scores. docs/plugins.md is its manual."""

from __future__ import annotations

import inspect
import json
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any

from modelgate.analysis import companions as _companions
from modelgate.analysis import metrics as _metrics
from modelgate.analysis.analysis import Analysis as _Analysis
from modelgate.analysis.compare.snapshot import Snapshot as _Snapshot
from modelgate.analysis.contract import collecting as _collecting
from modelgate.core import errors as _errors
from modelgate.core import limits as _limits
from modelgate.core.dependency import Dependency as _Dependency
from modelgate.core.options import kinds as _kinds
from modelgate.rules import rule as _rules
from modelgate.sources import paths as _paths

__all__ = [
    *("COUNT", "FLAG", "NUMBER", "SHARE", "SIZE", "TEXT", "TEXTS"),
    *("Kind", "Model", "Option", "Port", "Problem", "Rule", "Score", "Weight", "rule", "score", "try_rule"),
]


class Kind:
    """The type of a rule's option. Use the constants below."""

    def __init__(self, kind: Any) -> None:
        self._kind: _kinds.Kind = kind


COUNT, SIZE, SHARE, NUMBER, FLAG, TEXT = (
    # Whether more is looser depends on the rule, so any change is listed.
    Kind(kind.looser_by(_kinds.TEXT.looser))
    for kind in (_kinds.COUNT, _kinds.BYTES, _kinds.SHARE, _kinds.NUMBER, _kinds.FLAG, _kinds.TEXT)
)
TEXTS = Kind(_kinds.list_of(_kinds.TEXT, "a list of texts"))


@dataclass(frozen=True)
class Option:
    name: str
    kind: Kind
    help: str = ""
    required: bool = False
    default: Any = None


@dataclass(frozen=True)
class Problem:
    message: str
    # What `ignore` matches: a name that stays the same when the model is trained again.
    subject: str | None = None
    details: tuple[str, ...] = ()
    # The rule could not be answered. The message gives the cause and the remedy.
    unchecked: bool = False


@dataclass(frozen=True)
class Weight:
    name: str
    dtype: str
    shape: tuple[int, ...]
    bytes: int


@dataclass(frozen=True)
class Port:
    name: str
    dtype: str | None
    # None for an unknown rank. A dynamic size is None, or its name.
    shape: tuple[int | str | None, ...] | None


class _UnknownError(Exception):
    """The rule asked for what is not known in full."""


class Model:
    """A read-only view of a model. Asking for what is not known ends the rule as `unchecked`."""

    def __init__(
        self, source: Any, base: Callable[[], Model | None] = lambda: None, declared: tuple[str, ...] = ()
    ) -> None:
        self._source: _Analysis | _Snapshot = source
        self._declared = declared
        self._facts, self._base = source.model if isinstance(source, _Analysis) else source, base

    @property
    def path(self) -> str:
        return str(self._facts.path)

    @property
    def format(self) -> str:
        return str(self._facts.format)

    @property
    def base(self) -> Model | None:
        """Returns the model's version in the base, or None if there is no base, or the model is new or unchanged."""
        return self._known_base

    @cached_property
    def _known_base(self) -> Model | None:
        return self._base()

    @property
    def weights(self) -> tuple[Weight, ...]:
        # It raises if some weights are not known.
        self.figure("params")
        return tuple(Weight(weight.name, weight.dtype, weight.shape, weight.bytes) for weight in self._facts.weights)

    @property
    def inputs(self) -> tuple[Port, ...]:
        source = self._source
        return self._ports(source.model.inputs if isinstance(source, _Analysis) else source.contract.inputs, "inputs")

    @property
    def outputs(self) -> tuple[Port, ...]:
        source = self._source
        return self._ports(
            _metrics.outputs(source) if isinstance(source, _Analysis) else source.contract.outputs, "outputs"
        )

    @property
    def operators(self) -> Mapping[str, int]:
        """Returns the number of operators of each type."""
        self.figure("ops")
        if isinstance(self._source, _Analysis):
            return MappingProxyType(dict(self._source.model.op_counts))
        return MappingProxyType({name: use.count for name, use in self._source.operators.items()})

    @property
    def metadata(self) -> Mapping[str, str]:
        if not isinstance(self._source, _Analysis):
            raise _UnknownError("a baseline holds no metadata; compare with a commit")
        return MappingProxyType(dict(self._source.model.metadata))

    @property
    def settings(self) -> Mapping[str, Any]:
        """Returns the value in effect of each setting of the model's release by its dotted key, defaults included."""
        source = self._source
        if isinstance(source, _Analysis):
            stated, parts = source.once(_collecting.settings).by_key, source.once(_collecting.contract).parts
        else:
            stated, parts = source.contract.settings or {}, source.contract.parts
            if not stated and any(part.keys and part.is_needed for part in (parts or {}).values()):
                raise _UnknownError("the baseline holds no settings; save it again")
        if damaged := [name for name, part in (parts or {}).items() if part.is_damaged]:
            raise _UnknownError(f"the settings of {self.path} are not known, since {damaged[0]} cannot be read")
        return MappingProxyType({key: _parsed(setting.value) for key, setting in stated.items()})

    @property
    def labels(self) -> tuple[str, ...]:
        """Returns the names of the model's classes in order, or nothing if it has none."""
        source = self._source
        found = _companions.labels(source) if isinstance(source, _Analysis) else source.contract.labels
        return tuple(found.names) if found else ()

    def read(self, name: str) -> bytes | None:
        """Returns the bytes of one of this version's companions, or None if this version lacks it."""
        source = self._source
        if not isinstance(source, _Analysis):
            raise _UnknownError(f"a baseline does not hold {name}; compare with a commit")
        beside = _paths.join(_paths.parent(self.path), name)
        known = _companions.paths(source)
        if name in self._declared or beside in known:
            path = beside
        elif source.tree.is_file(beside):
            # Otherwise a change to it alone would not make the rule run.
            raise _UnknownError(f"{name} is no companion of {self.path}; list it in the rule's `companions`")
        else:
            # A release may keep it further up, or in a folder beside the model's.
            path = next((path for path in known if f"/{path}".endswith(f"/{name}")), beside)
        if not source.tree.is_file(path):
            return None
        file = source.tree.file(path)
        _limits.require_within(path, "bytes", file.size, _limits.COMPANION_BYTES)
        return file.head(file.size)

    def figure(self, name: str) -> float:
        """Returns a metric by its name in a report, such as `macs`. It is exact, and never a lower bound."""
        title, source = _metrics.METRICS[name].title, self._source
        if isinstance(source, _Analysis):
            value, cause = _metrics.figure(source, name)[:2]
        else:
            lacking = None if name in source.metrics else source.missing or "save the baseline again"
            value, cause = source.metrics.get(name), source.incomplete.get(name) or lacking
        if cause:
            raise _UnknownError(f"the {title} of {self.path} is not known in full: {cause}")
        if value is None:
            raise _errors.NotApplicableError(f"the {self.format} format has no {title} to measure")
        return value

    def _ports(self, ports: Iterable[Any] | None, role: str) -> tuple[Port, ...]:
        if ports is None:
            raise _errors.NotApplicableError(f"this {self.format} file does not say what its {role} are")
        return tuple(Port(port.key or port.name, port.dtype, port.shape) for port in ports)


def _parsed(value: str) -> Any:
    """Returns a setting's value. One that was masked or cut short is no longer JSON, and stays text."""
    try:
        return json.loads(value)
    except ValueError:
        return value


class Rule:
    """A plugin's rule, as the `rule` decorator returns it."""

    def __init__(self, declared: Any) -> None:
        self._rule: _rules.Rule = declared


def rule(
    name: str, *options: Option, needs_base: bool = False, companions: Iterable[str] = ()
) -> Callable[[Callable[..., Any]], Rule]:
    """Declares a rule. The function takes a `Model` and each option by keyword, and yields a `Problem` for each fault.

    Its docstring is the rule's page. A lone value in a config sets the first option. With `needs_base`, it runs only
    on a model that changed, and `accept` covers it. `companions` names further files that it reads, by their paths
    from the model's folder: a change to one is then a change to the model.
    """
    declared = (companions,) if isinstance(companions, str) else tuple(companions)

    def dependencies(model: str, /, **options: Any) -> list[_Dependency]:
        return [_Dependency(_paths.join(_paths.parent(model), file), "beside") for file in declared]

    for spelling in (name, *(option.name for option in options)):
        if not re.fullmatch(r"[a-z][a-z0-9]*([-_.][a-z0-9]+)*", spelling):
            raise ValueError(f"`{spelling}` is no name for a rule or an option: write it like max-rank")
        if spelling in ("severity", "ignore", "message", "formats", "coverage", "loosened"):
            raise ValueError(f"the name `{spelling}` is taken")
    own = tuple(
        _kinds.Option(option.name, option.kind._kind, option.help, option.required, option.default)
        for option in options
    )

    def declare(function: Callable[..., Any]) -> Rule:
        docs = inspect.getdoc(function) or "It has no description."
        check, follows = partial(_check, function, declared), dependencies if declared else None
        return Rule(_rules.Rule(name, docs, own, check, "change" if needs_base else "model", dependencies=follows))

    return declare


class Score:
    """A plugin's score, as the `score` decorator returns it. Calling it calls the function, as a test would."""

    def __init__(self, name: str, function: Callable[..., float]) -> None:
        self._function, self._score = function, _rules.PluginScore(name, partial(_measure, function))

    def __call__(self, outputs: Mapping[str, Any], labels: Mapping[str, Any]) -> float:
        return self._function(outputs, labels)


def score(name: str) -> Callable[[Callable[..., float]], Score]:
    """Declares a score for the rule `scores`. The function takes the outputs and the labels, and returns a number.

    Each is a mapping of arrays with a row for each sample. The labels are those arrays of the samples' file that the
    model is not fed, and under `labels` an .npy file of `sample-labels`.
    """
    return partial(Score, name)


def _measure(function: Callable[..., float], outputs: Mapping[str, Any], labels: Mapping[str, Any]) -> float:
    try:
        with redirect_stdout(sys.stderr):
            return float(function(outputs, labels))
    except (Exception, SystemExit) as error:
        raise _failure(error) from error


def _failure(error: BaseException) -> _errors.PluginError:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
    where = f", at {os.path.basename(frames[-1].filename)}:{frames[-1].lineno}" if frames else ""
    return _errors.PluginError(f"{type(error).__name__}: {error}{where}")


def try_rule(
    declared: Rule, path: str | os.PathLike[str], *, base: str | os.PathLike[str] | None = None, **options: Any
) -> list[Problem]:
    """Runs a rule on a model, for a test. Options are written as in a config, and what the rule raises is raised."""
    from modelgate.config.documents import Inline
    from modelgate.config.finder import Configs
    from modelgate.core.read_options import ReadOptions
    from modelgate.formats import loading
    from modelgate.rules.catalog import Catalog
    from modelgate.sources.paths import normalize
    from modelgate.sources.stack import Stack

    own, tree, catalog = declared._rule, Stack(), Catalog()
    catalog.given = {own.name: own}
    names = {option.name.replace("-", "_"): option.name for option in own.options}
    config = Inline.of({"extends": [], "rules": {own.name: {names.get(k, k): v for k, v in options.items()}}})
    arguments = Configs(tree, config, catalog).settings_for(normalize(path)).rules[own.name].arguments
    if own.scope == "change" and base is None:
        raise _errors.ModelgateError(f"{own.name} needs a base. Give it with `base=`.")
    assert isinstance(own.check, partial)
    function, files = own.check.args
    old = None if base is None else Model(loading.load(tree, normalize(base), ReadOptions()), declared=files)
    try:
        new = Model(loading.load(tree, normalize(path), ReadOptions()), lambda: old, files)
        return list(_problems(function, new, arguments))
    except _errors.NotApplicableError as reason:
        return [Problem(str(reason), unchecked=True)]


def _check(
    function: Callable[..., Any], declared: tuple[str, ...], target: _rules.Target, **options: Any
) -> _rules.Outcome:
    found = []
    try:
        # A stray print must not land in a JSON report.
        with redirect_stdout(sys.stderr):
            for problem in _problems(
                function, Model(target.analysis, partial(_base_of, target, declared), declared), options
            ):
                details = (problem.details,) if isinstance(problem.details, str) else tuple(map(str, problem.details))
                subject = None if problem.subject is None else str(problem.subject)
                found.append(
                    _rules.Problem(
                        str(problem.message),
                        subject,
                        details,
                        unchecked=bool(problem.unchecked),
                        of_companion=bool(declared),
                    )
                )
    except (_errors.NotApplicableError, _errors.ReadError, _errors.RemoteError):
        yield from found
        raise
    except (Exception, SystemExit) as error:
        yield from found
        raise _failure(error) from error
    yield from found


def _problems(function: Callable[..., Any], model: Model, options: Mapping[str, Any]) -> Iterator[Problem]:
    try:
        said = function(model, **options)
        for item in [said] if isinstance(said, Problem | str | bool) else said or ():
            if not isinstance(item, Problem):
                raise TypeError(f"it gave a {type(item).__name__}, where a Problem belongs")
            yield item
    except _UnknownError as reason:
        yield Problem(str(reason), unchecked=True)


def _base_of(target: _rules.Target, declared: tuple[str, ...]) -> Model | None:
    if target.comparison is None:
        return None
    if missing := target.comparison.old.missing:
        raise _UnknownError(f"the base is not known: {missing}")
    return Model(target.comparison.old.origin or target.comparison.old, declared=declared)
