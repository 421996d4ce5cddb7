"""How pickles are named, and how compressed ones start. It is cheap to import."""

PICKLES = tuple(
    f"{ending}{packed}"
    for ending in (".pkl", ".pickle", ".joblib", ".cloudpickle", ".dill", ".sav", ".model")
    for packed in ("", ".gz", ".z", ".bz2", ".xz", ".lzma", ".lz4")
)

# How a file starts that zlib, gzip, bzip2, xz, lzma or LZ4 has compressed.
COMPRESSED_START = rb"\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\x5d\0\0|\x04\x22\x4d\x18"
# `torch.load` takes a bare pickle under any of its names, and runs it before it finds that out.
TORCH_PICKLES = (".pt", ".pth", ".ckpt", ".bin", ".pth.tar", ".pt.tar")
