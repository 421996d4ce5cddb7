"""Images, detection, audio, text and parsed examples."""

from __future__ import annotations

from modelgate.analysis.shapes import algebra
from modelgate.analysis.shapes.facts import SCALAR, Dims, Fact, Rule, Size, Step, for_each
from modelgate.analysis.shapes.tensorflow.arithmetic import like, with_range
from modelgate.analysis.shapes.tensorflow.layers import resize

_LIST = Fact((None,))


def _fixed(step: Step, name: str) -> Size:
    """An attribute that fixes a size only if it is positive."""
    size: int = step.attr(name, 0)
    return size if size > 0 else None


def _suppression(step: Step) -> list[Fact]:
    kept = Fact((step.scalar(2),)) if step.attr("pad_to_max_output_size") else _LIST
    return [kept] * max(len(step.op.outputs) - 1, 1) + [SCALAR]


def _combined_suppression(step: Step) -> list[Fact]:
    batch, _, classes = step.dims(1, 3)
    most = step.scalar(3)
    if step.attr("pad_per_class"):
        by_class = algebra.times(step.scalar(2), classes)
        most = None if most is None or by_class is None else min(most, by_class)
    return [Fact((batch, most, 4)), Fact((batch, most)), Fact((batch, most)), Fact((batch,))]


def _crops(step: Step) -> Fact:
    boxes = algebra.same_size(step.dims(1, 2)[0], *step.dims(2, 1))
    return Fact((boxes, *step.sizes(3, 2), step.dims(0, 4)[3]))


def _spectrogram(step: Step) -> Fact:
    (samples, channels), window = step.dims(0, 2), step.attr("window_size")
    frames = None if samples is None else max(1 + (samples - window) // step.attr("stride"), 0)
    return Fact((channels, frames, 1 + (1 << (window - 1).bit_length()) // 2))


def real_fft(rank: int, forward: bool) -> Rule:
    def rule(step: Step) -> Fact:
        *lengths, last = step.sizes(1, rank)
        return Fact((*step.dims(0)[:-rank], *lengths, last // 2 + 1 if last and forward else last))

    return rule


def _sparse(rank: Size) -> list[Fact]:
    return [Fact((None, rank)), _LIST, Fact((rank,))]


def _parsed(step: Step, batch: Dims) -> list[Fact]:
    """The parts of the sparse features, the dense features, then the parts of the ragged ones."""
    sparse = [part for part in _sparse(len(batch) + 1) for _ in step.attr("sparse_types", ())]
    dense = [Fact(None if shape is None else batch + shape) for shape in step.attr("dense_shapes", ())]
    ragged = step.attr("ragged_value_types", ())
    splits = Fact((algebra.plus(*batch, 1) if batch else None,))
    return sparse + dense + [_LIST] * len(ragged) + [splits] * len(ragged)


def _beam_search(step: Step) -> list[Fact]:
    paths = len(step.op.outputs) // 3
    return [*(part for part in _sparse(2) for _ in range(paths)), Fact((step.dims(0, 3)[1], paths))]


def _joined(step: Step) -> Fact:
    """Scalars are repeated."""
    shapes = [fact.shape for fact in step.given if fact.shape != ()]
    return Fact(algebra.same_shape(*shapes)) if shapes else SCALAR


RULES: dict[str, Rule] = {
    **for_each("ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor ResizeNearestNeighborGrad", resize),
    "ScaleAndTranslate": resize,
    "QuantizedResizeBilinear": with_range(resize),
    **for_each("ResizeBilinearGrad ResizeBicubicGrad", like(1)),
    "CropAndResize": _crops,
    **for_each(
        "ImageProjectiveTransformV2 ImageProjectiveTransformV3",
        lambda step: Fact((step.dims(0, 4)[0], *step.sizes(2, 2), step.dims(0, 4)[3])),
    ),
    **for_each(
        "DecodeJpeg DecodePng DecodeBmp DecodeAndCropJpeg", lambda step: Fact((None, None, _fixed(step, "channels")))
    ),
    "DecodeGif": lambda step: Fact((None, None, None, 3)),
    "DecodeImage": lambda step: Fact(
        None if step.attr("expand_animations") else (None, None, _fixed(step, "channels"))
    ),
    **for_each("ExtractGlimpse ExtractGlimpseV2", resize),
    "ExtractJpegShape": lambda step: Fact((3,)),
    "SampleDistortedBoundingBoxV2": lambda step: [Fact((3,)), Fact((3,)), Fact((1, 1, 4))],
    **for_each(
        "NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5 "
        "NonMaxSuppressionWithOverlaps",
        _suppression,
    ),
    "CombinedNonMaxSuppression": _combined_suppression,
    "DecodeWav": lambda step: [Fact((_fixed(step, "desired_samples"), _fixed(step, "desired_channels"))), SCALAR],
    "AudioSpectrogram": _spectrogram,
    "Mfcc": lambda step: Fact((*step.dims(0, 3)[:2], step.attr("dct_coefficient_count"))),
    **{f"RFFT{suffix}": real_fft(rank, True) for rank, suffix in enumerate(("", "2D", "3D"), 1)},
    **{f"IRFFT{suffix}": real_fft(rank, False) for rank, suffix in enumerate(("", "2D", "3D"), 1)},
    "CTCLoss": lambda step: [Fact(step.dims(0, 3)[1:2]), Fact(step.dims(0, 3))],
    "CTCBeamSearchDecoder": _beam_search,
    "CTCGreedyDecoder": lambda step: [*_sparse(2), Fact((step.dims(0, 3)[1], 1))],
    **for_each(
        "AdjustContrastv2 AdjustHue AdjustSaturation RGBToHSV HSVToRGB DrawBoundingBoxes DrawBoundingBoxesV2 FFT FFT2D "
        "FFT3D IFFT IFFT2D IFFT3D AsString DecodeBase64 EncodeBase64 DecodeCompressed RegexFullMatch RegexReplace "
        "StaticRegexFullMatch StaticRegexReplace StringLength StringLower StringUpper StringStrip StringToHashBucket "
        "StringToHashBucketFast StringToHashBucketStrong StringToNumber UnicodeScript UnicodeTranscode",
        like(0),
    ),
    "Substr": lambda step: algebra.elementwise(step.given),
    "StringJoin": _joined,
    **for_each("StringSplit StringSplitV2", lambda step: _sparse(2)),
    "DecodeRaw": lambda step: Fact((*step.dims(0), None)),
    "DecodeCSV": lambda step: [Fact(step[0].shape)] * len(step.op.outputs),
    "ParseExample": lambda step: _parsed(step, step.dims(0, 1)),
    "ParseExampleV2": lambda step: _parsed(step, step.dims(0)),
    "ParseSingleExample": lambda step: _parsed(step, ()),
    "SparseReshape": lambda step: [Fact((step.dims(0, 2)[0], *step.dims(2, 1))), Fact(step.dims(2, 1))],
    "SparseReorder": lambda step: [Fact(step.dims(0, 2)), Fact(step.dims(1, 1))],
    "SparseFillEmptyRows": lambda step: [Fact((None, step[2].elements)), _LIST, _LIST, Fact(step.dims(0, 2)[:1])],
}
