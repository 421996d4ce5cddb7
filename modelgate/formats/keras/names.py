"""From a data set's path to the name that Keras shows: `dense_1/kernel`."""

import re
from collections.abc import Container, Mapping, Sequence

from modelgate.core.model import Role
from modelgate.formats.keras.config import KerasLayer
from modelgate.formats.keras.hdf5 import Dataset

_KERNEL = (["kernel"], ["kernel", "bias"])
# By the end of a group's name, what its variables are called when it has that many.
_VARIABLES = {
    r"batch_normalization": (["moving_mean", "moving_variance"], ["gamma", "beta", "moving_mean", "moving_variance"]),
    r"(layer|group)_normalization": (["gamma", "beta"],),
    r"^normalization": (["mean", "variance", "count"],),
    r"separable_conv\dd": (["depthwise_kernel", "pointwise_kernel"], ["depthwise_kernel", "pointwise_kernel", "bias"]),
    r"dense|conv\dd(_transpose)?": _KERNEL,
    r"cell": (["kernel", "recurrent_kernel"], ["kernel", "recurrent_kernel", "bias"]),
    r"embedding": (["embeddings"],),
    r"p_re_lu": (["alpha"],),
}
_LAYER_LISTS = ("layers", "_layers", "_layer_checkpoint_dependencies")


def legacy_name(path: str, layer_groups: Container[str], is_whole_model: bool) -> tuple[str, Role]:
    parts = re.sub(r":0$", "", path).split("/")
    if is_whole_model and parts[0] == "optimizer_weights":
        return "/".join(["optimizer", *parts[1:]]), "optimizer"
    start = 1 if is_whole_model and parts[0] == "model_weights" else 0
    cut = next((cut for cut in range(len(parts) - 1, start, -1) if "/".join(parts[:cut]) in layer_groups), start)
    layer, weight = "/".join(parts[start:cut]), "/".join(parts[cut:])
    # A weight's own name mostly has its layer's in it already.
    repeats = f"/{layer}/" in f"/{weight}" or layer in ("", "top_level_model_weights")
    return weight if repeats else f"{layer}/{weight}", "model"


def current_name(
    dataset: Dataset, peers: Sequence[Dataset], group_names: Mapping[str, str], layers: Mapping[str, KerasLayer]
) -> tuple[str, Role]:
    """Returns the name and the role of a variable in Keras 3's layout. `peers` are all the variables of its layer."""
    *groups, index = dataset.path.replace("\\", "/").split("/")
    groups = groups[:-1] if groups[-1:] == ["vars"] else groups
    # Under `layers`, a group is a layer whatever it is called. Elsewhere it is named after an attribute.
    for depth, group in enumerate(groups):
        if re.fullmatch(r"(\w*_)?optimizer", group) and not (depth and groups[depth - 1] in _LAYER_LISTS):
            return "/".join([*groups, index]), "optimizer"
    names = []
    for depth, group in enumerate(groups):
        path = "/".join("layers" if part in _LAYER_LISTS else part for part in groups[: depth + 1])
        # An attribute's name is the programmer's own, and steadier than a name that Keras made up.
        if depth and groups[depth - 1] in _LAYER_LISTS:
            names.append(group_names.get(f"{path}/vars") or (layers[path].name if path in layers else "") or group)
        elif group not in _LAYER_LISTS:
            names.append(group)
    return "/".join([*names, _variable(groups[-1] if groups else "", index, peers)]), "model"


def _variable(group: str, index: str, peers: Sequence[Dataset]) -> str:
    """Returns a variable's usual name where its layer's kind leaves no doubt, and else its position."""
    kind = re.sub(r"_\d+$", "", group)
    choices = next((names for ending, names in _VARIABLES.items() if re.search(f"(?:{ending})$", kind)), ())
    names = next((names for names in choices if len(names) == len(peers)), [])
    # A quantized layer puts scales among its variables.
    if choices is _KERNEL and any(peer.dtype in ("int8", "uint8") for peer in peers):
        names = ["kernel", "bias", "kernel_scale"] if len(peers) == 3 else names[:1]
    return {str(position): name for position, name in enumerate(names)}.get(index, index)
