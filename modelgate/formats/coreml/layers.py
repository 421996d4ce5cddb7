"""The layers of a neural network: each one's field, its settings, and where its weights lie."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from modelgate.core.tables import each, renamed
from modelgate.formats.common.protobuf.lazy import Message

REDUCTIONS = "L1 L2 Max Min Sum Prod Mean LogSum SumSquare LogSumExp"
_NUMBERS = (
    "convolution=100 pooling=120 activation=130 innerProduct=140 embedding=150 batchnorm=160 mvn=165 l2normalize=170 "
    "softmax=175 lrn=180 crop=190 padding=200 upsample=210 resizeBilinear=211 cropResize=212 unary=220 add=230 "
    "multiply=231 average=240 scale=245 bias=250 max=260 min=261 dot=270 reduce=280 loadConstant=290 reshape=300 "
    "flatten=301 permute=310 concat=320 split=330 sequenceRepeat=340 reorganizeData=345 slice=350 simpleRecurrent=400 "
    "gru=410 uniDirectionalLSTM=420 biDirectionalLSTM=430 custom=500 copy=600 branch=605 loop=615 loopBreak=620 "
    "loopContinue=625 rangeStatic=635 rangeDynamic=640 clip=660 ceil=665 floor=670 sign=680 round=685 exp2=700 sin=710 "
    "cos=715 tan=720 asin=730 acos=735 atan=740 sinh=750 cosh=755 tanh=760 asinh=770 acosh=775 atanh=780 erf=790 "
    "gelu=795 equal=815 notEqual=820 lessThan=825 lessEqual=827 greaterThan=830 greaterEqual=832 logicalOr=840 "
    "logicalXor=845 logicalNot=850 logicalAnd=855 modBroadcastable=865 minBroadcastable=870 maxBroadcastable=875 "
    "addBroadcastable=880 powBroadcastable=885 divideBroadcastable=890 floorDivBroadcastable=895 "
    "multiplyBroadcastable=900 subtractBroadcastable=905 tile=920 stack=925 gather=930 scatter=935 gatherND=940 "
    "scatterND=945 softmaxND=950 gatherAlongAxis=952 scatterAlongAxis=954 reverse=960 reverseSeq=965 splitND=975 "
    "concatND=980 transpose=985 sliceStatic=995 sliceDynamic=1000 slidingWindows=1005 topK=1015 argMin=1020 "
    "argMax=1025 embeddingND=1040 batchedMatmul=1045 getShape=1065 loadConstantND=1070 fillLike=1080 fillStatic=1085 "
    "fillDynamic=1090 broadcastToLike=1100 broadcastToStatic=1105 broadcastToDynamic=1110 squeeze=1120 expandDims=1125 "
    "flattenTo2D=1130 reshapeLike=1135 reshapeStatic=1140 reshapeDynamic=1145 rankPreservingReshape=1150 "
    "constantPad=1155 randomNormalLike=1170 randomNormalStatic=1175 randomNormalDynamic=1180 randomUniformLike=1190 "
    "randomUniformStatic=1195 randomUniformDynamic=1200 randomBernoulliLike=1210 randomBernoulliStatic=1215 "
    "randomBernoulliDynamic=1220 categoricalDistribution=1230 whereNonZero=1313 matrixBandPart=1315 "
    "lowerTriangular=1320 upperTriangular=1325 whereBroadcastable=1330 layerNormalization=1350 "
    "NonMaximumSuppression=1400 oneHot=1450 cumSum=1455 clampedReLU=1460 argSort=1461 pooling3d=1465 "
    "globalPooling3d=1466 sliceBySize=1470 convolution3d=1471"
)
NAMES = {int(number): name for name, number in renamed(_NUMBERS).items()}
NAMES |= {1250 + 5 * at: f"reduce{name}" for at, name in enumerate(REDUCTIONS.split())}
_ACTIVATIONS = {
    5: "linear", 10: "relu", 15: "leaky_relu", 20: "thresholded_relu", 25: "prelu", 30: "tanh", 31: "scaled_tanh",
    40: "sigmoid", 41: "hard_sigmoid", 50: "elu", 60: "softsign", 70: "softplus", 71: "parametric_softplus",
}  # fmt: skip
_SLICE = "beginMasks=2:list endIds=3:list endMasks=4:list strides=5:list squeezeMasks=6:list"
# A name, the path of field numbers, and how to read it if it is no whole number.
_SETTINGS = {
    "convolution": "outputChannels=1 kernelChannels=2 nGroups=10 kernelSize=20:list stride=30:list "
    "dilationFactor=40:list padding=50.1:borders same=51:flag asymmetry=51.1 isDeconvolution=60 "
    "outputShape=100:list",
    "convolution3d": "outputChannels=1 inputChannels=2 nGroups=10 kernelSize=20:three stride=31:three "
    "dilationFactor=40:three paddingType=70 padding=80:six isDeconvolution=86 outputShape=87:list",
    "pooling": "type=1 kernelSize=10:list stride=20:list padding=30.1:borders same=31:flag includeLastPixel=32:flag "
    "paddingAmounts=32.10:list asymmetry=31.1 excludePadding=50 globalPooling=60",
    "pooling3d": "type=1 kernelSize=2:three stride=5:three padding=8:six paddingType=15",
    "activation": "function=0:activation alpha=0:alpha beta=0:beta",
    "innerProduct": "inputChannels=1 outputChannels=2 int8DynamicQuantize=22",
    **each("embedding embeddingND", "inputChannels=1 outputChannels=2"),
    "batchedMatmul": "transposeA=1 transposeB=2 inputChannels=5 outputChannels=6 int8DynamicQuantize=10",
    **each("simpleRecurrent gru", "inputChannels=1 outputChannels=2 sequenceOutput=15 reverseInput=100"),
    **each("uniDirectionalLSTM biDirectionalLSTM", "inputChannels=1 outputChannels=2 sequenceOutput=15.10"),
    "batchnorm": "channels=1 computeMeanVar=5 instanceNormalization=6 epsilon=10:float",
    "layerNormalization": "shape=1:list epsilon=2:float",
    "scale": "shape=1:list biasShape=4:list",
    **each("bias loadConstant loadConstantND broadcastToStatic reshapeStatic rankPreservingReshape", "shape=1:list"),
    "reshape": "shape=1:list mode=2",
    "fillStatic": "value=1:float shape=2:list",
    **each("fillLike fillDynamic", "value=1:float"),
    **each("randomNormalStatic randomUniformStatic", "shape=4:list"),
    "randomBernoulliStatic": "shape=3:list",
    "crop": "padding=1:borders",
    "padding": "padding=10:borders",
    "constantPad": "value=1:float padAmounts=2:list padToGivenOutputSizeMode=3",
    "upsample": "scalingFactor=1:list fractionalScalingFactor=7:floats mode=5",
    **each("resizeBilinear cropResize", "targetSize=1:list"),
    "unary": "type=1 alpha=2:float shift=4:float scale=5:float",
    **each("add multiply equal notEqual", "alpha=1:float"),
    **each("lessThan lessEqual greaterThan greaterEqual", "alpha=2:float"),
    "clip": "minVal=1:float maxVal=2:float",
    "reduce": "mode=1 axis=3",
    **each(REDUCTIONS, "axes=1:list keepDims=2 reduceAll=3", "reduce"),
    "mvn": "acrossChannels=1 normalizeVariance=2 epsilon=3:float",
    **each("permute transpose expandDims reverse", "axes=1:list"),
    "squeeze": "axes=1:list squeezeAll=2",
    "concat": "sequenceConcat=100",
    "sequenceRepeat": "nRepetitions=1",
    "reorganizeData": "mode=1 blockSize=2",
    "slice": "startIndex=1 endIndex=2 stride=3 axis=4",
    "sliceStatic": f"beginIds=1:list {_SLICE}",
    "sliceDynamic": _SLICE,
    "sliceBySize": "size=2 axis=3",
    "concatND": "axis=1 interleave=2",
    **each("stack gather gatherAlongAxis softmaxND flattenTo2D cumSum argSort", "axis=1"),
    "splitND": "axis=1 splitSizes=3:list",
    "tile": "reps=1:list",
    "topK": "axis=1 K=2",
    **each("argMin argMax", "axis=1 removeDim=2"),
    **each("rangeStatic rangeDynamic", "endValue=1:float startValue=2:float stepSizeValue=3:float"),
    "slidingWindows": "axis=1 windowSize=2 step=3",
    "oneHot": "oneHotVectorSize=1 axis=2",
    "categoricalDistribution": "numSamples=2",
    "NonMaximumSuppression": "iouThreshold=1:float scoreThreshold=2:float maxBoxes=3",
    "custom": "className=10:text",
    "loop": "maxLoopIterations=1 conditionVar=2:text",
}
_READ: dict[str, Callable[[Message, int], Any]] = {
    "": Message.number,
    "list": Message.numbers,
    "text": Message.text,
    "floats": Message.floats,
    "float": lambda stored, number: (stored.floats(number) or (0.0,))[-1],
    "flag": lambda stored, number: number in stored.fields,
    "three": lambda stored, first: tuple(map(stored.number, range(first, first + 3))),
    "six": lambda stored, first: tuple(map(stored.number, range(first, first + 6))),
    "borders": lambda stored, number: tuple(edge.number(end) for edge in stored.at(number).every(10) for end in (1, 2)),
    "activation": lambda stored, _: _ACTIVATIONS.get(min(stored.fields, default=0), "unknown"),
    # Each kind of activation has a message of its own. That of a PReLU holds weights, and not numbers.
    "alpha": lambda stored, _: _parameter(stored, 1),
    "beta": lambda stored, _: _parameter(stored, 2),
}
# A weight's name, its message, and its shape if the layer gives one.
Stored = tuple[str, Message, tuple[int, ...] | None]


def _parameter(activation: Message, number: int) -> float:
    kind = min(activation.fields, default=0)
    has_numbers = kind in _ACTIVATIONS and _ACTIVATIONS[kind] not in ("prelu", "parametric_softplus")
    return (activation.at(kind).floats(number) or (0.0,))[-1] if has_numbers else 0.0


def settings(kind: str, stored: Message) -> dict[str, Any]:
    return {name: read(stored.at(*path[:-1]), path[-1]) for name, path, read in _fields(kind)}


@cache
def _fields(kind: str) -> list[tuple[str, list[int], Callable[[Message, int], Any]]]:
    split = ((name, *place.partition(":")) for name, place in renamed(_SETTINGS.get(kind, "")).items())
    return [(name, [*map(int, path.split("."))], _READ[form]) for name, path, _, form in split]


def weights(kind: str, stored: Message, own: dict[str, Any]) -> Iterator[Stored]:
    """Yields a layer's weights in the order that they have among its operator's inputs, kernels first."""
    width, depth = own.get("outputChannels", 0), own.get("inputChannels", 0)
    if kind in ("convolution", "convolution3d"):
        first, groups = 90 if kind == "convolution" else 60, own["nGroups"] or 1
        depth = own.get("kernelChannels", depth if own["isDeconvolution"] else depth // groups)
        channels = (depth, width // groups) if own["isDeconvolution"] else (width, depth)
        yield "weights", stored.at(first), (*channels, *(own["kernelSize"] or (3, 3)))
        yield "bias", stored.at(first + 1), (width,)
    elif kind in ("innerProduct", "embedding", "embeddingND", "batchedMatmul"):
        first = 8 if kind == "batchedMatmul" else 20
        yield "weights", stored.at(first), (width, depth)
        yield "bias", stored.at(first + 1), (width,)
    elif "sequenceOutput" in own:
        yield from _recurrent(kind, stored, width, depth)
    elif kind == "custom":
        yield from ((f"weights{at}", part, None) for at, part in enumerate(stored.every(20)))
    for name, (path, setting) in _SMALL_WEIGHTS.get(kind, {}).items():
        shape = own.get(setting)
        yield name, stored.at(*path), (shape,) if isinstance(shape, int) else shape


_SMALL_WEIGHTS: dict[str, dict[str, tuple[tuple[int, ...], str]]] = {
    "batchnorm": {name: ((at,), "channels") for at, name in enumerate(("gamma", "beta", "mean", "variance"), 15)},
    "layerNormalization": {"gamma": ((3,), "shape"), "beta": ((4,), "shape")},
    "scale": {"scale": ((2,), "shape"), "bias": ((5,), "biasShape")},
    "bias": {"bias": ((2,), "shape")},
    **each("loadConstant loadConstantND", {"data": ((2,), "shape")}),
    "activation": {"slope": ((25, 1), ""), "alpha": ((71, 1), ""), "beta": ((71, 2), "")},
}


def _recurrent(kind: str, stored: Message, width: int, depth: int) -> Iterator[Stored]:
    """Yields a recurrent layer's weights: for each gate a kernel for the input, one for the state, and a bias."""
    gates: tuple[str, ...] = ("inputGate", "forgetGate", "blockInput", "outputGate")
    firsts: tuple[int, ...] = (1, 20, 40, 60)
    sides = [("", params) for params in stored.every(20)[:1]] + [
        ("backward/", params) for params in stored.every(20)[1:2]
    ]
    if not kind.endswith("LSTM"):
        sides, is_gru = [("", stored)], kind == "gru"
        gates, firsts = (
            (("updateGate", "resetGate", "outputGate"), (30, 50, 70)) if is_gru else (("cell",), (30, 31, 32))
        )
    parts = {"Weights": (width, depth), "Recursion": (width, width), "Bias": (width,), "Peephole": (width,)}
    for first, (part, shape) in zip(firsts, parts.items(), strict=False):
        for side, holder in sides:
            own = [gate for gate in gates if (gate, part) != ("blockInput", "Peephole")]
            yield from ((f"{side}{gate}{part}", holder.at(first + at), shape) for at, gate in enumerate(own))
