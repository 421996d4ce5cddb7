"""What the operations of ML programs, the layers of networks and the other kinds of model are."""

from modelgate.core.operators import OTHER, Operator, activations, alike, with_traits
from modelgate.core.tables import each
from modelgate.formats.coreml import kinds, layers

CONVOLUTION = Operator("convolution", (1,), (2,), channel_axes=(0,))
TRANSPOSED = CONVOLUTION._replace(family="transposed_convolution")
_PRODUCT = Operator("matrix_product", (1,), (2,))
DECOMPRESSING = tuple(
    f"constexpr_{name}"
    for name in "affine_dequantize lut_to_dense blockwise_shift_scale sparse_to_dense lut_to_sparse "
    "sparse_blockwise_shift_scale cast".split()
)
_OTHER_OPERATIONS = (
    "abs acos affine argsort asin atan atanh band_part batch_to_space ceil classify clip concat cos cosh crop "
    "crop_resize cumsum depth_to_space erf exp exp2 fill fill_like floor floor_div gather_along_axis gather_nd "
    "list_gather list_length list_read list_scatter list_write logical_and logical_not logical_or logical_xor "
    "make_list mod non_maximum_suppression non_zero one_hot pad pixel_shuffle pixel_unshuffle random_bernoulli "
    "random_categorical random_normal random_uniform range_1d read_state resample resize resize_bilinear "
    "resize_nearest_neighbor reverse reverse_sequence round scatter scatter_along_axis scatter_nd select sign sin sinh "
    "slice_by_index slice_by_size slice_update sliding_windows space_to_batch space_to_depth split sqrt stack tan "
    "threshold tile topk upsample_bilinear upsample_nearest_neighbor"
)
OPERATIONS = with_traits(
    {
        **each(_OTHER_OPERATIONS, OTHER),
        **each("conv conv_quantized", CONVOLUTION),
        "conv_transpose": TRANSPOSED,
        "linear": _PRODUCT,
        "matmul": Operator("matrix_product", (1,)),
        "einsum": Operator("einsum"),
        "scaled_dot_product_attention": Operator("attention"),
        **each("lstm gru rnn", Operator("recurrent", (1, 2, 3, 4), (5, 6))),
        **alike(
            "arithmetic",
            "add=Add sub=Sub mul=Mul real_div=RealDiv pow=Pow maximum=Maximum minimum=Minimum greater=Greater "
            "greater_equal=GreaterEqual less=Less less_equal=LessEqual equal=Equal not_equal=NotEqual "
            "inverse=Reciprocal square=Square log=Log rsqrt=Rsqrt",
        ),
        **alike("pooling", "avg_pool=AvgPool l2_pool=AvgPool max_pool=MaxPool"),
        **each("l1_norm l2_norm log_sum log_sum_exp max min prod sum_square", Operator("reduction"), "reduce_"),
        **alike("reduction", "mean=Mean sum=Sum argmax=ArgMax argmin=ArgMin", "reduce_"),
        **alike("softmax", "softmax=Softmax"),
        **activations(
            "relu relu6 leaky_relu prelu elu gelu silu=swish sigmoid sigmoid_hard=hard_sigmoid tanh softplus softsign "
            "clamped_relu linear_activation scaled_tanh softplus_parametric thresholded_relu"
        ),
        **each("batch_norm instance_norm l2_norm layer_norm local_response_norm", Operator("normalization")),
        "gather": Operator("lookup", (0,), data=1),
        **dict.fromkeys(("quantize", "dequantize", *DECOMPRESSING), Operator("quantization")),
        "cond": Operator("branch"),
        "while_loop": Operator("loop"),
        "custom_layer": Operator("opaque"),
    },
    {
        "constant": "const",
        "copies": "identity",
        "casts": "cast",
        "transposes": "transpose",
        "reshapes": "reshape reshape_like squeeze expand_dims flatten2d",
        "reads_shape": "shape",
        "one_type": "add sub mul real_div pow maximum minimum",
        "has_effects": "write_state coreml_update_state",
    },
)
LAYERS = with_traits(
    {
        **dict.fromkeys(layers.NAMES.values(), OTHER),
        **each("convolution convolution3d", CONVOLUTION),
        **each("innerProduct batchedMatmul", _PRODUCT),
        **{
            name: Operator("recurrent", tuple(range(1, 2 * gates + 1)), tuple(range(2 * gates + 1, 3 * gates + 1)))
            for name, gates in {"simpleRecurrent": 1, "gru": 3, "uniDirectionalLSTM": 4, "biDirectionalLSTM": 8}.items()
        },
        **each("embedding embeddingND", Operator("lookup", (1,), (2,))),
        **alike(
            "arithmetic",
            "add=Add multiply=Mul max=Maximum min=Minimum bias=BiasAdd scale=Mul equal=Equal notEqual=NotEqual "
            "lessThan=Less lessEqual=LessEqual greaterThan=Greater greaterEqual=GreaterEqual addBroadcastable=Add "
            "subtractBroadcastable=Sub multiplyBroadcastable=Mul divideBroadcastable=RealDiv powBroadcastable=Pow "
            "maxBroadcastable=Maximum minBroadcastable=Minimum",
        ),
        **alike("pooling", "pooling=AvgPool pooling3d=AvgPool globalPooling3d=Mean"),
        "reduce": Operator("reduction"),
        **each(layers.REDUCTIONS, Operator("reduction"), "reduce"),
        **alike("reduction", "reduceMean=Mean reduceSum=Sum argMax=ArgMax argMin=ArgMin"),
        **alike("softmax", "softmax=Softmax softmaxND=Softmax"),
        **activations("tanh gelu clampedReLU"),
        "activation": Operator("activation"),
        **each("batchnorm mvn l2normalize lrn layerNormalization", Operator("normalization")),
        "branch": Operator("branch"),
        "loop": Operator("loop"),
        "custom": Operator("opaque"),
    },
    {
        "copies": "copy loadConstant loadConstantND",
        "transposes": "transpose permute",
        "reshapes": "reshape flatten squeeze expandDims flattenTo2D reshapeLike reshapeStatic reshapeDynamic "
        "rankPreservingReshape",
        "reads_shape": "getShape",
    },
)
MODELS = {
    **dict.fromkeys(kinds.PLAIN + kinds.TREES, OTHER),
    **dict.fromkeys(kinds.BUILT_IN, Operator("opaque").having("compiled")),
    **dict.fromkeys(kinds.HIDING, Operator("opaque").having("hides_weights")),
}
