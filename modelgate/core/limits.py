"""Bounds on untrusted input, each well above real models. docs/limits.md lists them."""

from modelgate.core.errors import ReadError

NESTING_DEPTH = 100
RANK = 254
OPERATORS = 1_000_000
TENSORS = 1_000_000
OUTPUTS = 100_000
# The most operators that are replayed to find the trip counts of all a model's loops.
REPLAYED_OPERATORS = 300_000
# The most bytes of a graph or a header, once the weights are skipped.
STRUCTURE_BYTES = 256 * 2**20
# The most bytes of JSON in a safetensors header, a shard index or a Keras config.
JSON_BYTES = 100_000_000
JSON_CONTAINERS = 2_000_000
JSON_VALUES = 5_000_000
# The most XML elements in an OpenVINO graph.
XML_ELEMENTS = 2_000_000
# The most fields in a Core ML network, which is decoded in Python.
PROTOBUF_FIELDS = 1_000_000
# The most bytes of a tree ensemble, which is read whole; and the most splits from a root to a leaf.
ENSEMBLE_BYTES = 4 * 2**30
TREE_DEPTH = 20_000
NETWORK_LAYERS = 50_000
PICKLE_OPCODES = 2_000_000
# Python itself cannot pickle objects nested nearly this deep.
PICKLE_DEPTH = 10_000
# How many times its own size a zip archive may unpack to, beyond a small allowance.
ZIP_EXPANSION = 100
ARCHIVE_MEMBERS = 200_000
ARCHIVE_DEPTH = 8
# The most bytes of a C file, which takes six for each byte of an array.
SOURCE_BYTES = 256 * 2**20
# For one request to the HDF5 library: this, and a second more for each 10 MB of the file.
HDF5_SECONDS = 8
HDF5_MEMORY_BYTES = 2 * 2**30
# For a runtime to load a model, and for each run.
RUNTIME_SECONDS = 600
# The most elements in all the random inputs of one model.
RANDOM_ELEMENTS = 2**27
# The most bytes of one model's outputs in a baseline.
SAVED_OUTPUT_BYTES = 256 * 2**10
# For a child process to start and import its library.
CHILD_START_SECONDS = 300
# The most bytes of a config.json, a tokenizer or a file of labels.
COMPANION_BYTES = 128 * 2**20
COMPANION_VALUES = 10_000_000
# Of labels in one value of a model's metadata.
LABEL_CHARACTERS = 2**20
# For a chat template: its length, the engine's steps for one chat, one prompt's length, and the time for all chats.
TEMPLATE_CHARACTERS = 2**20
TEMPLATE_STEPS = 1_000_000
PROMPT_CHARACTERS = 2**18
TEMPLATE_SECONDS = 10
TEMPLATE_MEMORY_BYTES = 512 * 2**20
# For a tokenizer to be built and to encode the fixed texts.
TOKENIZER_SECONDS = 60
TOKENIZER_MEMORY_BYTES = 4 * 2**30
# The most bytes that one run downloads, unless `--max-download` says otherwise.
DOWNLOAD_BYTES = 50 * 10**9
# For a store to connect, or to send anything more; and how often it is asked.
STALL_SECONDS = 15.0
ATTEMPTS = 3
# The longest that one request waits in all when a store asks it to. The Hub counts requests in windows of five minutes.
WAIT_SECONDS = 310
# The most bytes of a DVC pointer, which for a versioned bucket lists each file of a folder in about 200.
DVC_POINTER_BYTES = 64 * 2**20
CONFIG_BYTES = 4 * 2**20
CONFIG_NODES = 200_000
CONFIG_DEPTH = 32


def require_within(path: str, what: str, count: int, limit: int) -> None:
    if count > limit:
        remedy = "The file is probably damaged; if it is a real model, report it to modelgate."
        raise ReadError(path, f"it declares {count:,} {what}, over modelgate's limit of {limit:,}", remedy)


def unpacked_structure(file_size: int) -> int:
    """Returns the most bytes of pickles that a file may unpack to."""
    return min(STRUCTURE_BYTES, 2**20 + ZIP_EXPANSION * file_size)


def unpacked_archive(file_size: int) -> int:
    """Returns the most bytes that an archive or a compressed file may unpack to."""
    return 64 * 2**20 + ZIP_EXPANSION * file_size


def estimator_opcodes(file_size: int) -> int:
    """Returns the most opcodes in the pickle of an estimator, which has about 150 for each tree."""
    return min(PICKLE_OPCODES + file_size // 2, 10 * PICKLE_OPCODES)
