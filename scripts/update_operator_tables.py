"""Write the tables of operator names, outputs and defaults by asking the frameworks (tensorflow, ai-edge-litert)."""

import inspect
import json
import re
from pathlib import Path

FORMATS = Path(__file__).parent.parent / "modelgate/formats"
STRUCT_CODES = {"Bool": "?", "Int8": "b", "Uint8": "B", "Int16": "h", "Uint16": "H", "Int32": "i", "Uint32": "I"}
STRUCT_CODES |= {"Int64": "q", "Uint64": "Q", "Float32": "f", "Float64": "d"}
# Option fields whose numbers have names, and the enum that names them.
ENUM_FIELDS = {
    "padding": "Padding",
    "fused_activation_function": "ActivationFunctionType",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    "kernel_type": "LSTMKernelType",
    "mode": "MirrorPadMode",
    "combiner": "CombinerType",
}
TYPE_FIELDS = re.compile(r"(in_data|out_data|output|out|idx_out|quantized_bias)_type|(key|value)_dtype")


def write(path, sections):
    """JSON with an entry to a line, so that an update diffs well."""

    def lines(entries):
        return ",\n".join(f"{json.dumps(str(k))}:{json.dumps(v, separators=(',', ':'))}" for k, v in entries.items())

    body = ",\n".join(f'"{name}":{{\n{lines(entries)}\n}}' for name, entries in sections.items())
    path.write_text(f"{{\n{body}\n}}\n")


def tflite_facts():
    from ai_edge_litert import schema_py_generated as schema

    source = inspect.getsource(schema)

    def names(enum):
        return {code: name for name, code in sorted(vars(enum).items(), key=lambda item: str(item[1]).zfill(4))
                if not name.startswith("_")}  # fmt: skip

    def fields(table):
        pattern = rf"def {table}Add(\w+)\(builder, \w+\):\s+builder\.Prepend(\w+?)Slot\((\d+), .*, ([-\w.]+)\)\n"
        for accessor, kind, slot, default in re.findall(pattern, source):
            name = re.sub(r"(?<!^)(?=[A-Z])", "_", accessor).lower()
            if kind in STRUCT_CODES:
                code = "dtype" if TYPE_FIELDS.fullmatch(name) else STRUCT_CODES[kind]
                value = json.loads(default.lower())
                yield [name, int(slot), code, bool(value) if code == "?" else value]
            else:
                item = re.search(r"Get\(flatbuffers\.number_types\.(\w+)Flags, a", inspect.getsource(
                    getattr(getattr(schema, table), accessor)))  # fmt: skip
                yield [name, int(slot), f"[{STRUCT_CODES[item[1]]}" if item else "text", None]

    def options(union):
        found = {code: list(fields(table)) for code, table in names(union).items() if code}
        return {code: table for code, table in found.items() if table}

    return {
        "operators": names(schema.BuiltinOperator),
        "dtypes": {code: name.lower() for code, name in names(schema.TensorType).items()},
        "enums": {field: list(names(getattr(schema, enum)).values()) for field, enum in ENUM_FIELDS.items()},
        "options": options(schema.BuiltinOptions),
        "options2": options(schema.BuiltinOptions2),
    }


def tensorflow_facts():
    """For each operator: its outputs as [name, type, count attribute], the attribute defaults, and its inputs."""
    from tensorflow.core.framework import op_def_pb2
    from tensorflow.python.client import pywrap_tf_session as session

    def operand(arg):
        if arg.type_list_attr:
            return [arg.name, arg.type_list_attr, "*"]
        return [arg.name, arg.type_attr or arg.type, *filter(None, [arg.number_attr])]

    def defaults(op):
        for attr in op.attr:
            value = attr.default_value
            plain = {
                "type": {"type": value.type},
                "int": value.i,
                "bool": value.b,
                "float": float(f"{value.f:.7g}") if abs(value.f) < 1e38 else None,
                "string": value.s.decode(errors="replace") or None,
                "list(int)": list(value.list.i),
            }.get(attr.type)
            if attr.HasField("default_value") and plain is not None:
                yield attr.name, plain

    ops = op_def_pb2.OpList.FromString(session.TF_GetBuffer(session.TF_GetAllOpList())).op
    return {op.name: [[*map(operand, op.output_arg)], dict(defaults(op)), [*map(operand, op.input_arg)]] for op in ops}


if __name__ == "__main__":
    write(FORMATS / "tflite/facts.json", tflite_facts())
    rows = (f"{name}\t{json.dumps(row, separators=(',', ':'))}\n" for name, row in sorted(tensorflow_facts().items()))
    (FORMATS / "tensorflow/facts.tsv").write_text("".join(rows))
