"""Write the tables of ONNX's operators and of those that ONNX Runtime adds, by asking both packages."""

import json
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

from modelgate.formats.onnx.tensors import DTYPES

FOLDER = Path(__file__).parent.parent / "modelgate/formats/onnx"


def op_type(schema):
    return f"{schema.domain}::{schema.name}" if schema.domain else schema.name


def opsets():
    """Which operators each opset has."""
    standard, newest, runtime = {}, {}, {}
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version):
        first = standard.get(op_type(schema), [schema.since_version])[0]
        standard[op_type(schema)] = [first, schema.since_version if schema.deprecated else None]
        newest[schema.domain] = schema.since_version
    newest[""] = onnx.defs.onnx_opset_version()
    for schema in sorted(get_all_operator_schema(), key=lambda schema: -schema.since_version):
        if op_type(schema) not in standard or schema.since_version < standard[op_type(schema)][0]:
            runtime[op_type(schema)] = schema.since_version
    return {
        "sources": {"onnx": onnx.__version__, "onnxruntime": onnxruntime.__version__},
        "newest": newest,
        "standard": standard,
        "onnxruntime": runtime,
    }


def signatures():
    """The operands and attributes of each version of an operator, in the order of `signatures.Definition`."""
    type_sets, operators = {}, {}
    added = (schema for schema in get_all_operator_schema() if schema.domain == "com.microsoft")
    for schema in sorted((*onnx.defs.get_all_schemas_with_history(), *added), key=lambda schema: schema.since_version):
        is_standard = schema.domain != "com.microsoft"
        allowed = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
        operands = (*schema.inputs, *schema.outputs)
        types = {type_of(each): allowed.get(type_of(each), [type_of(each)]) for each in operands}
        # ONNX Runtime's own operators gain types and attributes without a new version.
        limited = {name: " ".join(sorted(map(dtype_of, own))) for name, own in types.items() if is_standard}
        row = [
            schema.since_version,
            " ".join(map(spelled, schema.inputs)),
            " ".join(map(spelled, schema.outputs)),
            [schema.min_input, schema.min_output],
            {name: type_sets.setdefault(names, len(type_sets)) for name, names in sorted(limited.items())},
            " ".join(sorted(name for name, each in schema.attributes.items() if each.required)),
            " ".join(sorted(schema.attributes)) if is_standard and refuses_other_attributes(schema) else None,
        ]
        operators.setdefault(op_type(schema), []).append(row)
    return {"type_sets": {str(index): names for names, index in type_sets.items()}, "operators": operators}


def type_of(operand):
    return (getattr(operand, "type_str", None) or operand.typeStr).replace(" ", "")


def dtype_of(text):
    """Any sequence, optional or map is spelled by its kind alone."""
    kind, _, element = text.rstrip(")").partition("(")
    if kind != "tensor":
        return {"seq": "sequence"}.get(kind, kind)
    return DTYPES[onnx.TensorProto.DataType.Value(element.upper())]


def spelled(operand):
    is_homogeneous = operand.is_homogeneous if hasattr(operand, "is_homogeneous") else operand.isHomogeneous
    mark = {"Single": "", "Optional": "?", "Variadic": "*" if is_homogeneous else "+"}[operand.option.name]
    return f"{operand.name.replace(' ', '_')}:{type_of(operand)}:{mark}"


def refuses_other_attributes(schema):
    if schema.name == "Constant":
        # ONNX Runtime turns it into an initializer before it checks anything.
        return False
    inputs, outputs = ["x"] * max(schema.min_input, 1), ["y"] * schema.min_output
    node = onnx.helper.make_node(schema.name, inputs[: schema.max_input], outputs, domain=schema.domain, other=1)
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {schema.domain: schema.since_version}
    try:
        onnx.checker.check_node(node, context)
    except onnx.checker.ValidationError as error:
        return "Unrecognized attribute" in str(error)
    return False


def write(name, sections):
    """JSON with an entry to a line, so that an update diffs well."""

    def lines(entries):
        return ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(entries.items()))

    body = ",\n".join(f'"{title}": {{\n{lines(entries)}\n}}' for title, entries in sections.items())
    (FOLDER / name).write_text(f"{{\n{body}\n}}\n")


if __name__ == "__main__":
    write("opsets.json", opsets())
    write("signatures.json", signatures())
