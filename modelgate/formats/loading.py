"""From a path that a user gave to the one model that it means."""

from collections.abc import Iterable, Sequence
from functools import partial

from modelgate.analysis.analysis import Analysis, InputShapes
from modelgate.core import display
from modelgate.core.dependency import Dependency
from modelgate.core.errors import ModelgateError, NotAModelError, ReadError
from modelgate.core.model import Model, Port
from modelgate.core.read_options import ReadOptions
from modelgate.core.setup import Setup
from modelgate.formats import artifacts, dispatch
from modelgate.formats.registry import READERS, format_named
from modelgate.releases import registry as releases
from modelgate.sources.paths import join
from modelgate.sources.tree import Tree


def load(
    tree: Tree, path: str, options: ReadOptions, input_shapes: InputShapes | None = None, setup: Setup | None = None
) -> Analysis:
    return analyse(tree, _read(tree, path, options), input_shapes or {}, setup)


def analyse(
    tree: Tree, model: Model, input_shapes: InputShapes, setup: Setup | None = None, named: Iterable[Dependency] = ()
) -> Analysis:
    """Wraps a model in an `Analysis`, together with its config, its tokenizer and the `named` label files."""
    companions, describe = list[Dependency](), []
    for release in releases.RELEASES:
        paths = releases.companions_in(release, tree, model.path)
        companions += (Dependency(path, "release") for path in paths)
        if paths and release.describe:
            describe.append(partial(release.describe, tree, paths))
    companions += (dependency for dependency in named if dependency.is_companion)
    shapes = by_input_name(model, input_shapes)
    return Analysis(model, format_named(model.format), tree, shapes, setup, companions, describe)


def by_input_name(model: Model, input_shapes: InputShapes) -> InputShapes:
    """Returns shapes by each input's own name, whichever name the user gave. Raises ReadError if one does not fit."""
    by_name = {}
    for given, sizes in input_shapes.items():
        port = next((port for port in model.inputs or () if given in port.names), None)
        if port is None:
            names = display.listing([port.key or port.name for port in model.inputs or ()], 10)
            remedy = f"Its inputs are: {names}." if names else "It has no inputs, so leave that setting out."
            raise ReadError(model.path, f"a shape is given for {given}, which is not one of its inputs", remedy)
        if port.shape is not None and len(port.shape) != len(sizes):
            cause = f"the shape {display.shape(sizes)} given for {given} does not fit its {display.shape(port.shape)}"
            raise ReadError(model.path, cause, "Give a size for each dimension.")
        by_name[port.name] = tuple(sizes)
    return by_name


def shapes_for(model: Model, given: InputShapes) -> InputShapes:
    """Filters the input shapes that the user gave for several models down to this model's inputs."""
    names = {name for port in model.inputs or () for name in port.names}
    return {name: sizes for name, sizes in given.items() if name in names}


def require_used(given: InputShapes, inputs: Sequence[Port], of: str = "no model") -> None:
    if unused := sorted(given.keys() - {name for port in inputs for name in port.names}):
        names = display.listing(list(dict.fromkeys(port.names[0] for port in inputs)), 10)
        remedy = f"The inputs are: {names}." if inputs else "Leave it out."
        raise ModelgateError(f"a shape is given for {unused[0]}, which is an input of {of}. {remedy}")


def _read(tree: Tree, path: str, options: ReadOptions) -> Model:
    if artifacts.at(tree, path).is_plain_folder:
        nearby = (artifacts.locate(tree, join(path, name)) for name in tree.names(path))
        return _only_model_in(path, "directly in this folder", nearby, options)
    if not options.opaque and (inside := artifacts.held_by(tree, path, named=True)) is not None:
        return _only_model_in(path, "in this file", inside, options)
    alone = any(reader.layout.stands_alone(path) for reader in READERS)
    main = path if alone else artifacts.locate(tree, path).path
    try:
        return dispatch.read(tree, main, options)
    except NotAModelError:
        if alone or (owner := next(artifacts.data_owners(tree, [path]), None)) is None:
            raise
        return dispatch.read(tree, owner.path, options)


def _only_model_in(path: str, where: str, found: Iterable[artifacts.Artifact], options: ReadOptions) -> Model:
    models = []
    for candidate in dict.fromkeys(model for model in found if model.is_candidate):
        try:
            models.append(dispatch.read(candidate.tree, candidate.path, options))
        except NotAModelError:
            continue
    if len(models) == 1:
        return models[0]
    if not models:
        raise ReadError(path, f"there is no model {where}", "Name a model's file.")
    names = display.listing([model.path for model in models], 10)
    raise ReadError(path, f"this {where.split()[-1]} holds {len(models)} models", f"Name one of them: {names}.")
