"""Our short schemas against their sources, and against the real packages' descriptors."""

import importlib

import pytest
from google.protobuf import descriptor_pb2

from scripts.compile_protos import SCHEMAS, compiled

REAL_MODULES = {
    "onnx": ["onnx.onnx_ml_pb2"],
    "tensorflow": [
        "tensorflow.core.protobuf.saved_model_pb2",
        "tensorflow.core.protobuf.tensor_bundle_pb2",
    ],
}


@pytest.mark.parametrize("proto", sorted(SCHEMAS.rglob("*.proto")), ids=lambda path: path.name)
def test_the_compiled_descriptor_is_current(proto):
    pytest.importorskip("grpc_tools")
    parse = descriptor_pb2.FileDescriptorProto.FromString
    assert parse(proto.with_suffix(".desc").read_bytes()) == parse(compiled(proto)), "run `make generated`"


@pytest.mark.parametrize("package", REAL_MODULES)
@pytest.mark.frameworks
def test_fields_have_the_real_numbers_and_types(package):
    pytest.importorskip(package)
    (pool,) = {importlib.import_module(name).DESCRIPTOR.pool for name in REAL_MODULES[package]}
    ours = descriptor_pb2.FileDescriptorProto.FromString(next(SCHEMAS.rglob(f"{package}.desc")).read_bytes())
    field_types = descriptor_pb2.FieldDescriptorProto
    same_on_the_wire = {field_types.TYPE_STRING: field_types.TYPE_BYTES, field_types.TYPE_ENUM: field_types.TYPE_INT32}
    pending = [(message, pool.FindMessageTypeByName(f"{package}.{message.name}")) for message in ours.message_type]
    for message, real in pending:
        pending += [(inner, real.nested_types_by_name[inner.name]) for inner in message.nested_type if inner.field]
        for field in (field for field in message.field if field.name != "skipped"):
            theirs = real.fields_by_name[field.name]
            assert field.number == theirs.number, theirs.full_name
            assert same_on_the_wire.get(field.type, field.type) == same_on_the_wire.get(theirs.type, theirs.type)
