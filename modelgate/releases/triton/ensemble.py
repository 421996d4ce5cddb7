"""Holds the steps of an ensemble against each other, and against the configs of the models that they run."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from modelgate.core import display
from modelgate.core.description import Mismatch
from modelgate.releases.triton import config as configs
from modelgate.releases.triton.config import ANY_SIZE, shown
from modelgate.releases.triton.folders import CONFIG, model_name, versions_in
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree

_REFUSED = "Triton refuses to load the ensemble"
_NEWEST = -1


class End(NamedTuple):
    """A model's input or output, which an ensemble connects to others."""

    model: str
    dtype: str | None
    # Without the batch; None if the config leaves them out.
    dims: list[int] | None
    is_batched: bool
    is_optional: bool = False

    @property
    def full(self) -> list[int]:
        return configs.with_batch(self.dims or [], self.is_batched)


class Member(NamedTuple):
    """What is known of a model that a step runs. A side is None if Triton takes it from the model."""

    inputs: Mapping[str, End] | None
    outputs: Mapping[str, End] | None
    largest_batch: int = 0
    is_decoupled: bool = False


def member_of(name: str, config: Any, *, is_outer: bool = False) -> Member:
    """Returns a model's side of a step. An ensemble's own steps, `is_outer`, see its tensors after their reshape."""

    def end(tensor: Any, is_optional: bool) -> End:
        dims = configs.model_dims(tensor) if is_outer else list(tensor.dims)
        return End(
            name, configs.dtype_of(tensor), dims if tensor.dims else None, config.max_batch_size > 0, is_optional
        )

    return Member(
        {tensor.name: end(tensor, tensor.optional) for tensor in config.input} or None,
        {tensor.name: end(tensor, False) for tensor in config.output} or None,
        config.max_batch_size,
        config.model_transaction_policy.decoupled,
    )


def mismatches(tree: Tree, folder: str, config: Any) -> list[Mismatch]:
    faults = list(_of_settings(config)) or list(_of_flow(config))
    if faults:
        return list(_refusals("the ensemble", faults))
    return [*_of_members(tree, folder, config), *_of_cycle(tree, folder), *tree.once(Wiring, folder).mismatches()]


def _of_cycle(tree: Tree, folder: str) -> Iterator[Mismatch]:
    """Yields a mismatch if an ensemble runs itself, directly or through other ensembles."""
    own, repository = model_name(folder), parent(folder)
    present, pending, seen = set(tree.names(repository)), [own], {own}
    for name in pending:
        config = tree.once(configs.parse, join(repository, name)).config
        steps = {step.model_name for step in config.ensemble_scheduling.step} if config is not None else set()
        if own in steps:
            through = "" if name == own else f", through {display.shorten(name)}"
            yield Mismatch(name, f"the ensemble runs itself{through}", _REFUSED)
            return
        pending += sorted(steps & present - seen)
        seen |= steps


def _members_of(tree: Tree, repository: str, config: Any) -> dict[str, Member]:
    """Returns the models of an ensemble's steps that have a config which parses, by name."""
    present = set(tree.names(repository))
    names = (step.model_name for step in config.ensemble_scheduling.step if step.model_name in present)
    parsed = {name: tree.once(configs.parse, join(repository, name)).config for name in names}
    return {name: member_of(name, own) for name, own in parsed.items() if own is not None}


def _of_settings(config: Any) -> Iterator[tuple[str, str]]:
    steps = config.ensemble_scheduling.step
    keys = {"instance_group": config.instance_group, "model_warmup": config.model_warmup}
    for key, is_set in {**keys, "optimization": config.HasField("optimization")}.items():
        if is_set:
            yield key, f"{key} may not be set"
    if not steps:
        yield "step", "there is no step"
    for number, step in enumerate(steps, 1):
        for key in ("model_name", "input_map", "output_map"):
            if not getattr(step, key):
                yield key, f"step {number} has no {key}"


def _in_order(config: Any) -> list[Any]:
    """Returns the steps that can run, each after those that give its inputs."""
    steps = list(config.ensemble_scheduling.step)
    waiting = [set(step.input_map.values()) for step in steps]
    readers: dict[str, list[int]] = {}
    for index, names in enumerate(waiting):
        for name in names:
            readers.setdefault(name, []).append(index)
    ordered, ready = [], [tensor.name for tensor in config.input]
    for name in ready:
        for index in readers.pop(name, ()):
            waiting[index].remove(name)
            if not waiting[index]:
                ordered.append(steps[index])
                ready += steps[index].output_map.values()
    return ordered


def _of_flow(config: Any) -> Iterator[tuple[str, str]]:
    """Yields the tensors that are written twice, never written or never read."""
    steps = config.ensemble_scheduling.step
    inputs, outputs = ({tensor.name for tensor in side} for side in (config.input, config.output))
    written = Counter(name for step in steps for name in step.output_map.values())
    read = {name for step in steps for name in step.input_map.values()}
    faults = {
        "is written by more than one output": [name for name, count in written.items() if count > 1],
        "is read by a step, but no step writes it and it is no input": read - inputs - written.keys(),
        "is an output that no step writes": outputs - written.keys() - (inputs & read),
        "is an input that no step reads": inputs - read,
        "is written by a step, but no step reads it and it is no output": written.keys() - read - outputs,
    }
    if not any(faults.values()):
        reached = {name for step in _in_order(config) for name in step.output_map.values()}
        faults = {"is never written, since the steps wait for each other": sorted(written.keys() - reached)[:1]}
    for fault, names in faults.items():
        yield from ((name, f"the tensor {display.shorten(name)} {fault}") for name in sorted(names))


def _of_members(tree: Tree, folder: str, config: Any) -> Iterator[Mismatch]:
    """Yields the models and the versions that steps ask for, and that the repository lacks."""
    repository, is_deployed = parent(folder), bool(versions_in(tree, folder))
    steps, present = config.ensemble_scheduling.step, dict.fromkeys(tree.names(repository))
    names = dict.fromkeys(step.model_name for step in steps)
    absent = [name for name in names if name not in present]
    if absent:
        others = [name for name in present if name not in names and name != config.name]
        close = difflib.get_close_matches(absent[0][:100], others, 1, 0.8)
        message = f"the ensemble runs {display.listing(absent)}, which the repository lacks"
        message += f"; did you mean {close[0]}?" if close else ""
        # Triton can be given several repositories. A config without a version is yet to be copied to one.
        is_elsewhere = not is_deployed or (len(absent) == len(names) and not close)
        effect = f"{_REFUSED}, unless another repository has that" if is_elsewhere else _REFUSED
        yield Mismatch(absent[0], message, effect, doubtful=is_elsewhere)
    if not is_deployed and any(versions_in(tree, join(repository, name)) for name in names if name not in absent):
        message = "the ensemble has no folder of a version, though its steps' models do"
        effect = f"{_REFUSED} without one; git keeps no empty folder, so add 1/.keep"
        yield Mismatch("version", message, effect, doubtful=True)
    for name, version in dict.fromkeys((step.model_name, step.model_version) for step in steps):
        if version != _NEWEST and name not in absent:
            yield from _of_version(tree, join(repository, name), name, version)


def _of_version(tree: Tree, folder: str, name: str, version: int) -> Iterator[Mismatch]:
    present = versions_in(tree, folder)
    own = tree.once(configs.parse, folder).config
    served = present[-1:] if own is None else configs.served_versions(own, present)
    if present and version not in served:
        has = display.listing(list(map(str, served))) or "none"
        message = f"the ensemble runs version {version} of {display.shorten(name)}, of which Triton serves {has}"
        yield Mismatch(name, message, f"{_REFUSED}; `model_version: -1` takes the newest")


class Wiring:
    """The tensors of one ensemble, each with the inputs and outputs that the configs connect to it."""

    def __init__(self, tree: Tree, folder: str) -> None:
        self._config = config = tree.once(configs.parse, folder).config
        self._members = _members_of(tree, parent(folder), config)
        outer = member_of("the ensemble", config, is_outer=True)
        self._ends = {name: [end] for side in (outer.inputs, outer.outputs) for name, end in (side or {}).items()}
        # By tensor, the number of the first step that states it; 0 for the ensemble's own inputs and outputs.
        self._first_stated = dict.fromkeys(self._ends, 0)
        self._steps: dict[str, dict[int, Any]] = {}
        for number, step in enumerate(config.ensemble_scheduling.step, 1):
            if member := self._members.get(step.model_name):
                self._steps.setdefault(step.model_name, {})[number] = step
                for name, end in _connected(step, member):
                    self._ends.setdefault(name, []).append(end)
                    self._first_stated.setdefault(name, number)

    def mismatches(self) -> Iterator[Mismatch]:
        """Yields where the tensors that it connects differ, and what its steps do not have or do not get."""
        config, members = self._config, self._members
        faults = [fault for name, member in members.items() for fault in self._of_steps(name, member)]
        faults += (fault for name, ends in self._ends.items() for fault in _of_tensor(name, ends))
        faults += _of_streams(config, lambda name: name in members and members[name].is_decoupled)
        return _refusals("the ensemble", faults)

    def of_completed(self, where: str, name: str, own: Member) -> Iterator[Mismatch]:
        """Yields what shows only with the model's `own` tensors, on a side that its config leaves out."""
        if (stated := self._members.get(name)) is None:
            return iter(())
        added = Member(None if stated.inputs else own.inputs, None if stated.outputs else own.outputs)
        faults = list(self._of_steps(name, added))
        ends: dict[str, list[End]] = {}
        for number, step in self._steps[name].items():
            for tensor, end in _connected(step, added):
                if tensor in ends:
                    ends[tensor].append(end)
                else:
                    # Each end is held against the first alone, so the others matter only if this one comes first.
                    others, is_first = self._ends.get(tensor, []), number < self._first_stated.get(tensor, 0)
                    ends[tensor] = [end, *others] if is_first else [*others[:1], end]
        faults += (fault for tensor, found in ends.items() for fault in _of_tensor(tensor, found))
        return _refusals(where, faults)

    def _of_steps(self, name: str, member: Member) -> Iterator[tuple[str, str]]:
        return (fault for step in self._steps[name].values() for fault in _of_step(self._config, step, member))


def _refusals(where: str, faults: Iterable[tuple[str, str]]) -> Iterator[Mismatch]:
    return (Mismatch(subject, f"in {where}, {message}", _REFUSED) for subject, message in dict.fromkeys(faults))


def _connected(step: Any, member: Member) -> Iterator[tuple[str, End]]:
    """Yields each tensor of the ensemble that a step maps, with the model's input or output there."""
    for side, mapping in ((member.outputs, step.output_map), (member.inputs, step.input_map)):
        yield from ((name, side[own]) for own, name in sorted(mapping.items()) if side and own in side)


def _of_tensor(name: str, ends: Sequence[End]) -> Iterator[tuple[str, str]]:
    if difference := next(filter(None, (_difference(ends[0], other) for other in ends[1:])), None):
        yield name, f"the tensor {display.shorten(name)} has {difference}"


def _of_step(config: Any, step: Any, member: Member) -> Iterator[tuple[str, str]]:
    model = display.shorten(step.model_name)
    if 0 < member.largest_batch < config.max_batch_size:
        sizes = f"max_batch_size is {config.max_batch_size}, but {model} takes at most {member.largest_batch}"
        yield "max_batch_size", sizes
    has_unknown = False
    for role, side, mapping in (("input", member.inputs, step.input_map), ("output", member.outputs, step.output_map)):
        for name in sorted(mapping.keys() - side.keys()) if side else ():
            has_unknown |= role == "input"
            own = display.listing(list(side or ()), 6)
            yield name, f"a step maps the {role} {display.shorten(name)} of {model}, whose {role}s are {own}"
    for name, end in (member.inputs or {}).items():
        if name not in step.input_map and not end.is_optional and not has_unknown:
            yield name, f"no tensor is mapped to the input {display.shorten(name)} of {model}"


def _difference(one: End, other: End) -> str | None:
    names = display.shorten(one.model), display.shorten(other.model)
    if one.dtype and other.dtype and one.dtype != other.dtype:
        types = configs.type_name(one.dtype), configs.type_name(other.dtype)
        return f"the data_type {types[0]} in {names[0]}, but {types[1]} in {names[1]}"
    if one.dims is None or other.dims is None or _agree(one.dims, other.dims) or _agree(one.full, other.full):
        return None
    return f"dims {shown(one.full)} in {names[0]}, but {shown(other.full)} in {names[1]}"


def _agree(one: Sequence[int], other: Sequence[int]) -> bool:
    return len(one) == len(other) and all(a == b or ANY_SIZE in (a, b) for a, b in zip(one, other, strict=True))


def _of_streams(config: Any, is_decoupled: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    """Yields where tensors meet that come from different decoupled models, each of which answers at its own pace."""
    streams = dict.fromkeys((tensor.name for tensor in config.input), 0)
    for number, step in enumerate(_in_order(config), 1):
        taken = {streams[name] for name in step.input_map.values()}
        if len(taken) > 1:
            yield step.model_name, f"{display.shorten(step.model_name)} takes inputs from different decoupled models"
            return
        streams |= dict.fromkeys(step.output_map.values(), number if is_decoupled(step.model_name) else min(taken))
    if len({streams[tensor.name] for tensor in config.output if tensor.name in streams}) > 1:
        yield "output", "the outputs come from different decoupled models"


def with_step(tree: Tree, repository: str) -> Mapping[str, Sequence[str]]:
    """Returns the folders of a repository's ensembles, by the name of each model that they run."""
    found: dict[str, list[str]] = {}
    for folder in (join(repository, name) for name in tree.names(repository)):
        config = tree.once(configs.parse, folder).config if tree.is_file(join(folder, CONFIG)) else None
        for name in {step.model_name for step in config.ensemble_scheduling.step} if config is not None else ():
            found.setdefault(name, []).append(folder)
    return found
