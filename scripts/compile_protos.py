"""Compile each .proto under modelgate/ into the .desc beside it (needs grpcio-tools)."""

import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf import descriptor_pb2

SCHEMAS = Path(__file__).parent.parent / "modelgate"


def compiled(proto):
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "set")
        command = ["-m", "grpc_tools.protoc", f"-I{proto.parent}", f"--descriptor_set_out={output}", proto.name]
        subprocess.run([sys.executable, *command], check=True)
        (file,) = descriptor_pb2.FileDescriptorSet.FromString(output.read_bytes()).file
    return file.SerializeToString(deterministic=True)


if __name__ == "__main__":
    for path in SCHEMAS.rglob("*.proto"):
        path.with_suffix(".desc").write_bytes(compiled(path))
