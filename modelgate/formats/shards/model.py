"""An index and its shards, which must agree, as one `Model`."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from modelgate.core import display
from modelgate.core.errors import NotAModelError, ReadError
from modelgate.core.model import Model, PickleContents
from modelgate.formats.common import roles
from modelgate.formats.shards import layout
from modelgate.sources.files import File
from modelgate.sources.paths import suffix
from modelgate.sources.tree import Tree

_MIXED = "The files may come from different saves: download or save them again together."


def read(tree: Tree, index: File) -> Model:
    listed = layout.read_index(index)
    shards = dict(zip(tree.siblings(index.path, list(listed)), listed.values(), strict=True))
    tree.belong_together(index.path, [index.path, *(file.path for file in shards)])
    try:
        if all(suffix(shard.path) == ".h5" for shard in shards):
            model = _keras(index, shards)
        else:
            model = _merged(tree.each(lambda shard: _shard(index, shard, shards[shard]), list(shards), index.path))
    except NotAModelError as error:
        raise ReadError(error.path, error.cause) from error
    return replace(model, path=index.path, files={file.path: file.size for file in (index, *shards)})


def _shard(index: File, shard: File, listed: Sequence[str]) -> Model:
    if suffix(shard.path) == ".safetensors":
        from modelgate.formats.safetensors.model import read_header

        weights, metadata = read_header(shard)
        model = Model(shard.path, "safetensors", {}, tuple(weights), metadata=metadata)
    else:
        from modelgate.formats.pytorch.model import read as read_pytorch

        model = read_pytorch(shard)
    _compare(index, shard, listed, [name for weight in model.weights for name in (weight.name, *weight.aliases)])
    return model


def _merged(parts: Sequence[Model]) -> Model:
    pickles = [each for part in parts if (each := part.pickle())]
    names = tuple(sorted({name for contents in pickles for name in contents.names}))
    refusal = next(filter(None, (contents.refusal for contents in pickles)), None)
    called = frozenset(name for contents in pickles for name in contents.called)
    return replace(
        parts[0],
        pickle=lambda: PickleContents(names, called, refusal) if pickles else None,
        weights=roles.settled([weight for part in parts for weight in part.weights]),
        metadata={key: value for part in reversed(parts) for key, value in part.metadata.items()},
        uncounted_variables=tuple(cause for part in parts for cause in part.uncounted_variables),
    )


def _keras(index: File, shards: dict[File, list[str]]) -> Model:
    from modelgate.formats.keras import hdf5, model

    contents = [hdf5.read_contents(shard, 0, shard.size, certain=True) for shard in shards]
    for (shard, listed), content in zip(shards.items(), contents, strict=True):
        paths = [dataset.path for dataset in content.datasets]
        if index.path.endswith(layout.KERAS_INDEX):
            # Keras lists each layer's group, those that hold only text among them.
            held = dict.fromkeys("/" + path.rpartition("/")[0] for path in (*paths, *content.text_datasets))
            _compare(index, shard, ["/" + name.lstrip("/") for name in listed], held)
        elif len(listed) != len(paths):
            cause = f"it lists {len(listed):,} weights in {shard.path}, which holds {len(paths):,}"
            raise ReadError(index.path, cause, _MIXED)
    return model.assemble(index, contents)


def _compare(index: File, shard: File, listed: Collection[str], held: Collection[str]) -> None:
    absent, unlisted = sorted(set(listed) - set(held)), sorted(set(held) - set(listed))
    if absent or unlisted:
        cause = f"it lists {display.plural(len(listed), 'weight')} in {shard.path}, which holds {len(held):,}"
        cause += f"; not in the shard: {display.listing(absent)}" if absent else ""
        cause += f"; not listed for it: {display.listing(unlisted)}" if unlisted else ""
        raise ReadError(index.path, cause, _MIXED)
