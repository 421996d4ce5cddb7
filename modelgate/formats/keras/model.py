"""A Keras file as a `Model`."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from modelgate.core import dtypes, limits
from modelgate.core.errors import ReadError
from modelgate.core.model import Model, Undecoded, Weight
from modelgate.formats.common.parsing import bytes_in_memory, json_object
from modelgate.formats.keras import config, lambdas, names
from modelgate.formats.keras.hdf5 import Contents, Dataset, read_contents
from modelgate.sources.files import File


def read(file: File, is_archive: bool) -> Model:
    if is_archive:
        return _read_archive(file)
    shard = re.search(r"_\d{5}(?=\.weights\.h5$)", file.path)
    contents = read_contents(file, 0, file.size, certain=shard is not None)
    # Only the first shard has the model's own group.
    if shard and not contents.layer_groups and "vars" not in contents.group_names:
        index = file.path[: shard.start()] + ".weights.json"
        raise ReadError(file.path, f"this is one shard of a model, and no index {index} lists it", "Restore the index.")
    text = contents.attributes.get("model_config")
    return assemble(file, [contents], json_object(file.path, "its model_config", text) if text else None)


def _read_archive(file: File) -> Model:
    from modelgate.sources.archive import Archive

    archive = Archive(file)
    if "model.weights.npz" in archive.entries:
        raise ReadError(file.path, "modelgate does not read weights saved as npz", "Save it with weights_format='h5'.")
    about, architecture = (
        json_object(file.path, f"its {name}", archive.read(name, limits.JSON_BYTES))
        for name in ("metadata.json", "config.json")
    )
    contents = read_contents(*archive.member("model.weights.h5"), certain=True)
    contents.attributes.update({key: value for key, value in about.items() if isinstance(value, str)})
    return assemble(file, [contents], architecture)


def assemble(file: File, parts: Sequence[Contents], architecture: dict[str, Any] | None = None) -> Model:
    root = config.as_layer(architecture)
    inputs, outputs = config.interface(root)
    metadata = {key: value for key, value in parts[0].attributes.items() if key != "model_config"}
    if name := root.name or parts[0].group_names.get("vars"):
        metadata["name"] = name
    codes = list(lambdas.stored_code(architecture))
    if sources := lambdas.source_files(code for _, code in codes):
        metadata["lambda_sources"] = "\n".join(sources)
    weights, stored = tuple(_weights(parts, root)), bytes_in_memory(partial(config.settings_text, architecture))
    return Model(
        file.path,
        "keras",
        {file.path: file.size},
        weights,
        inputs=inputs,
        outputs=outputs,
        metadata=metadata,
        builds_itself=bool(architecture),
        undecoded=(Undecoded("its config", stored),) if architecture else (),
        layers_with_code=tuple(dict.fromkeys(layer for layer, _ in codes)),
    )


def _weights(parts: Sequence[Contents], root: config.KerasLayer) -> Iterator[Weight]:
    group_names = {path: name for part in parts for path, name in part.group_names.items() if name}
    layer_groups = {path for part in parts for path in part.layer_groups}
    layers = config.layers_by_group(root)
    by_group: dict[str, list[Dataset]] = {}
    for dataset in (dataset for part in parts for dataset in part.datasets):
        by_group.setdefault(dataset.path.rpartition("/")[0], []).append(dataset)
    is_whole_model = any(path.startswith("model_weights/") for path in layer_groups)
    taken: set[str] = set()
    for peers in by_group.values():
        # Positions in their numeric order.
        for dataset in sorted(peers, key=lambda peer: len(peer.path) if peer.path[-1].isdigit() else 0):
            if layer_groups:
                name, role = names.legacy_name(dataset.path, layer_groups, is_whole_model)
            else:
                name, role = names.current_name(dataset, peers, group_names, layers)
            name = dataset.path if name in taken else name
            taken.add(name)
            params = math.prod(dataset.shape)
            size = dtypes.byte_size(dataset.dtype, params)
            yield Weight(
                name,
                kind="variable",
                dtype=dataset.dtype,
                shape=dataset.shape,
                params=params,
                bytes=size,
                values=dataset.values,
                role=role,
            )
