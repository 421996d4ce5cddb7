"""The rules against model files that run code when they are loaded."""

import re
from collections.abc import Iterator

from modelgate.analysis.graph.usage import inference_ops, running_ops
from modelgate.analysis.pickle_names import holds_code, runs_code
from modelgate.core import display
from modelgate.core.errors import NotApplicableError
from modelgate.core.model import PickleContents
from modelgate.rules.rule import Outcome, Problem, Target, rule
from modelgate.rules.wording import per_type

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
_EVERYDAY = ("numpy.", "joblib.", "builtins.", "copyreg.", "collections.")
_ADVICE = "save a state_dict of tensors, or safetensors"


@rule("unsafe-pickle", takes_unread=True, reads_pickles=True)
def unsafe_pickle(target: Target) -> Outcome:
    """Flags a pickle that runs code when it is loaded, and a model that holds code or writes files.

    ## Why
    Loading a pickle imports and calls whatever it names. A call to anything but a known rebuilder of data or objects,
    such as `os.system`, runs on the machine of everyone who loads the file.

    By default the rest is one warning for the file: classes and functions of other packages, code saved by cloudpickle
    or dill, and whatever else PyTorch 2.13 refuses with `weights_only=True`. So are the code of a Keras `Lambda` layer
    and a TensorFlow operator that writes files. Set the rule to `error` yourself to fail on these too.

    This is no malware scanner. It reads opcodes without running anything, and tells a class from a function by its
    capital letter. A pass does not prove that a file is safe to load.

    ## Fix
    Save `model.state_dict()` with plain numbers beside it, or use safetensors. The subject is the name; PyTorch's own
    layers are together `torch.nn.modules`, and TorchScript's classes `__torch__`. A pickle protocol that `torch.load`
    refuses is `protocol`. Pickles of scikit-learn, and of models that are not read, are judged in the same way.

    ```yaml
    rules:
      unsafe-pickle: {ignore: [argparse.Namespace]}
    ```
    """
    pickle, others = target.model.pickle(), list(_outside_pickles(target))
    if pickle is None and not others:
        raise NotApplicableError(f"{target.a_file} holds no pickle")
    yield from others
    if pickle is None:
        return
    if pickle.unread:
        yield Problem(f"its pickle was not read to the end: {pickle.unread}", "unread", unchecked=True, doubtful=True)
    for name in (unsafe := runs_code(pickle)):
        verb = "calls" if name in pickle.called else "reaches for"
        message = f"its pickle {verb} {display.shorten(name)} when it is loaded, which rebuilds no data"
        yield Problem(message, name, ("do not load it; get it again from a source that you trust",), series="calls")
    has_tensors = target.analysis.format.is_read and not target.model.tabular
    advice = _ADVICE if has_tensors else "ship it in a format without pickles, such as ONNX"
    for subject, message in _doubts(pickle, set(unsafe)):
        yield Problem(message, subject, (advice,), doubtful=True, group="pickled objects other than tensors")


def _doubts(pickle: PickleContents, unsafe: set[str]) -> Iterator[tuple[str, str]]:
    """Yields a subject and a message for each thing in a pickle that is not plain tensors, short of a known attack."""
    families: dict[str, list[str]] = {}
    names = [name for name in pickle.names if name not in unsafe and not re.fullmatch(_PLAIN, name)]
    # What says most about the file comes first, since only the first few are shown.
    for name in sorted(names, key=lambda name: (not holds_code(name), name.startswith(_EVERYDAY))):
        if family := next((key for key, (pattern, _) in _FAMILIES.items() if re.fullmatch(pattern, name)), None):
            families.setdefault(family, []).append(name)
        else:
            effect = "which rebuilds code that it holds" if holds_code(name) else "which loading imports"
            yield name, f"its pickle names {display.shorten(name)}, {effect}"
    for family, members in families.items():
        yield family, f"{_FAMILIES[family][1]}, not only tensors ({display.listing(members)})"
    if pickle.refusal:
        yield "protocol", pickle.refusal


def _outside_pickles(target: Target) -> Iterator[Problem]:
    if layers := target.model.layers_with_code:
        message = f"it holds Python code that loading runs, in the Lambda layers {display.listing(layers)}"
        yield Problem(message, "Lambda", ("use a registered layer class instead",), doubtful=True)
    dialect = target.analysis.dialect
    if dialect.types_with("writes_files"):
        writing = (op for graph, op in running_ops(target.analysis, "writes_files") if not dialect.is_saver(graph, op))
        served = {id(op) for _, op in inference_ops(target.analysis)} if target.model.signatures else set()
        # A training graph's own saver has no fixed name, and only a signature shows what else is run.
        ops = [op for op in writing if id(op) in served or "upkeep" not in dialect.describe(op).traits]
        problems = per_type(ops, "writes files on the machine that runs the model", "take it out before the export")
        yield from (problem._replace(doubtful=True) for problem in problems)
