"""Write which operators each ONNX opset has, and which others ONNX Runtime ships, by asking both packages."""

import json
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

TARGET = Path(__file__).parent.parent / "modelgate/formats/onnx/opsets.json"


def op_type(schema):
    return f"{schema.domain}::{schema.name}" if schema.domain else schema.name


def main():
    standard, newest, runtime = {}, {}, {}
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version):
        first = standard.get(op_type(schema), [schema.since_version])[0]
        standard[op_type(schema)] = [first, schema.since_version if schema.deprecated else None]
        newest[schema.domain] = schema.since_version
    newest[""] = onnx.defs.onnx_opset_version()
    for schema in sorted(get_all_operator_schema(), key=lambda schema: -schema.since_version):
        if op_type(schema) not in standard or schema.since_version < standard[op_type(schema)][0]:
            runtime[op_type(schema)] = schema.since_version
    sections = {
        "sources": {"onnx": onnx.__version__, "onnxruntime": onnxruntime.__version__},
        "newest": newest,
        "standard": standard,
        "onnxruntime": runtime,
    }

    def lines(entries):
        return ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(entries.items()))

    body = ",\n".join(f'"{name}": {{\n{lines(entries)}\n}}' for name, entries in sections.items())
    TARGET.write_text(f"{{\n{body}\n}}\n")


if __name__ == "__main__":
    main()
