"""Checkpoints that name more than tensors and containers."""

import re

from modelgate.core import display
from modelgate.core.errors import NotApplicableError
from modelgate.rules.rule import Outcome, Problem, Target, rule

# What PyTorch 2.13's `torch.load(weights_only=True)` accepts.
_PLAIN = (
    r"collections\.(OrderedDict|Counter)|_codecs\.encode|(builtins|__builtin__)\.(set|bytearray|complex)"
    r"|torch\.(Size|Tensor|device|nn\.parameter\.Parameter|serialization\._get_layout|storage\.(Typed|Untyped)Storage)"
    r"|torch\.(cuda\.)?(sparse\.)?(BFloat16|Bool|Byte|Char|Double|Float|Half|Int|Long|Short)(Storage|Tensor)"
    r"|torch\.(cuda\.)?(Complex(Double|Float)|QInt(8|32)|QUInt(8|4x2|2x4))Storage"
    r"|torch\.(bool|(b?float|complex|q?u?int|bits)\d\w*|per_(tensor|channel)_(affine|symmetric|affine_float_qparams))"
    r"|torch\._tensor\._rebuild_from_type_v2"
    # A jagged tensor. Importing torch._dynamo adds these.
    r"|torch\.nested\._internal\.nested_tensor\.(_rebuild_njt|NestedTensor)|torch\._dynamo\.decorators\._DimRange"
    r"|torch\._utils\._rebuild_(tensor(_v[23])?|parameter(_with_state)?|qtensor|sparse_tensor|nested_tensor"
    r"|wrapper_subclass|meta_tensor_no_storage|device_tensor_from_(numpy|cpu_tensor))"
)
# Families that come by the dozen, and mean one thing together.
_FAMILIES = {
    "torch.nn.modules": (r"torch\.nn\.modules\.\w+\.[A-Z]\w*", "it pickles whole modules"),
    "__torch__": (r"__torch__\.[\w.]+|torch\.jit\._pickle\.(build_\w+|restore_type_tag)", "it holds TorchScript code"),
}
_ADVICE = "save a state_dict of tensors, or safetensors"


@rule("unsafe-pickle", takes_unread=True)
def unsafe_pickle(target: Target) -> Outcome:
    """Flags a pickle that names more than tensors and containers.

    ## Why
    Loading a pickle imports and can call whatever it names. `torch.load` refuses such a file by default, so its users
    must pass `weights_only=False` and trust it with their machine.

    This is no malware scanner. It lists names without running anything, against what PyTorch 2.13 accepts with
    `weights_only=True`. A finding is usually an innocent class, and a pass does not prove that a file is safe to load.

    ## Fix
    Save `model.state_dict()` with plain numbers beside it, or use safetensors. The subject is the name; PyTorch's own
    layers are together `torch.nn.modules`, and TorchScript's classes `__torch__`. A pickle protocol that `torch.load`
    refuses is `protocol`. Pickles of models that are not read, such as scikit-learn's, are listed in the same way.

    ```yaml
    rules:
      unsafe-pickle: {ignore: [argparse.Namespace]}
    ```
    """
    if (pickle := target.model.pickle()) is None:
        raise NotApplicableError(f"{target.a_file} holds no pickle")
    if pickle.unread:
        yield Problem(f"its pickle was not read to the end: {pickle.unread}", "unread", unchecked=True)
    if pickle.refusal:
        yield Problem(pickle.refusal, "protocol", ("save it again without `pickle_protocol`",))
    advice = _ADVICE if target.analysis.format.is_read else "ship it in a format without pickles, such as ONNX"
    families: dict[str, list[str]] = {}
    for name in pickle.names:
        if family := next((key for key, (pattern, _) in _FAMILIES.items() if re.fullmatch(pattern, name)), None):
            families.setdefault(family, []).append(name)
        elif not re.fullmatch(_PLAIN, name):
            yield Problem(f"its pickle names {display.shorten(name)}, which loading can run", name, (advice,))
    for family, names in families.items():
        yield Problem(
            f"{_FAMILIES[family][1]}, not only tensors", family, (f"names: {display.listing(names)}", _ADVICE)
        )
