"""The fields of the schema's tables, in the order that gives each its slot."""

from modelgate.formats.common.flatbuffer import slots

MODEL = slots("version codes subgraphs description buffers _ metadata signatures external_groups external_buffers")
CODE = slots("old_builtin custom version builtin")
SUBGRAPH = slots("tensors inputs outputs operators name")
OPERATOR = slots(
    "code inputs outputs options_type options custom_options _ _ intermediates large_options_offset "
    "large_options_size options2_type options2"
)
TENSOR = slots("shape type buffer name quantization is_variable sparsity shape_signature has_rank _ external_buffer")
QUANTIZATION = slots("_ _ scales zero_points details_type details axis")
BLOCKWISE = slots("scales zero_points block_size")
BUFFER = slots("data offset size")
EXTERNAL_GROUP = slots("name")
EXTERNAL_BUFFER = slots("id group offset length")
SIGNATURE = slots("inputs outputs key _ subgraph")
TENSOR_MAP = slots("name tensor")
METADATA = slots("name buffer")
# This table is from the separate schema for TFLITE_METADATA.
MODEL_CARD = slots("name description version _ author license")
