"""Shape rules for image, detection, audio and text operators."""

from modelgate.analysis.shapes import algebra
from modelgate.core.facts import SCALAR, Fact, Rule, Size, Step, at_least, like
from modelgate.core.tables import each
from modelgate.formats.tensorflow.shapes import sparse
from modelgate.formats.tensorflow.shapes.arithmetic import with_range
from modelgate.formats.tensorflow.shapes.layers import resize


def _fixed(step: Step, name: str) -> Size:
    """Returns the size that an attribute fixes, or None if the attribute is not positive."""
    size: int = step.attr(name, 0)
    return size if size > 0 else None


def _suppression(step: Step) -> list[Fact]:
    kept = Fact((step.scalar(2),)) if step.attr("pad_to_max_output_size") else sparse.LIST
    return [kept] * max(len(step.op.outputs) - 1, 1) + [SCALAR]


def _combined_suppression(step: Step) -> list[Fact]:
    batch, _, classes = step.dims(1, 3)
    most = step.scalar(3)
    if step.attr("pad_per_class"):
        most = algebra.least(most, algebra.times(step.scalar(2), classes))
    return [Fact((batch, most, 4)), Fact((batch, most)), Fact((batch, most)), Fact((batch,))]


def _crops(step: Step) -> Fact:
    boxes = algebra.same_size(step.dims(1, 2)[0], *step.dims(2, 1))
    return Fact((boxes, *step.sizes(3, 2), step.dims(0, 4)[3]))


def _spectrogram(step: Step) -> Fact:
    (samples, channels), window = step.dims(0, 2), step.typed("window_size", int)
    frames = None if samples is None else max(1 + (samples - window) // max(step.typed("stride", int), 1), 0)
    return Fact((channels, frames, 1 + (1 << (window - 1).bit_length()) // 2))


def real_fft(rank: int, forward: bool) -> Rule:
    def rule(step: Step) -> Fact:
        *lengths, last = at_least(step.sizes(1, rank), 1)
        return Fact((*step.dims(0)[:-rank], *lengths, last // 2 + 1 if last and forward else last))

    return rule


def _beam_search(step: Step) -> list[Fact]:
    paths = len(step.op.outputs) // 3
    return [*sparse.parts(2, paths), Fact((step.dims(0, 3)[1], paths))]


def _joined(step: Step) -> Fact:
    """Returns the output shape of a string join, where scalar inputs are broadcast."""
    shapes = [fact.shape for fact in step.given if fact.shape != ()]
    return Fact(algebra.same_shape(*shapes)) if shapes else SCALAR


RULES: dict[str, Rule] = {
    **each("ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor ResizeNearestNeighborGrad", resize),
    "ScaleAndTranslate": resize,
    "QuantizedResizeBilinear": with_range(resize),
    **each("ResizeBilinearGrad ResizeBicubicGrad ScaleAndTranslateGrad", like(1)),
    "CropAndResize": _crops,
    "CropAndResizeGradImage": lambda step: Fact(step.sizes(3, 4)),
    "CropAndResizeGradBoxes": like(2),
    **each(
        "ImageProjectiveTransformV2 ImageProjectiveTransformV3",
        lambda step: Fact((step.dims(0, 4)[0], *step.sizes(2, 2), step.dims(0, 4)[3])),
    ),
    **each("DecodeJpeg DecodePng DecodeBmp", lambda step: Fact((None, None, _fixed(step, "channels")))),
    "DecodeAndCropJpeg": lambda step: Fact((*step.sizes(1, 4)[2:], _fixed(step, "channels"))),
    "DecodeGif": lambda step: Fact((None, None, None, 3)),
    "DecodeImage": lambda step: Fact(
        None if step.attr("expand_animations") else (None, None, _fixed(step, "channels"))
    ),
    **each("ExtractGlimpse ExtractGlimpseV2", resize),
    "ExtractJpegShape": lambda step: Fact((3,)),
    **each(
        "SampleDistortedBoundingBox SampleDistortedBoundingBoxV2",
        lambda step: [Fact((3,)), Fact((3,)), Fact((1, 1, 4))],
    ),
    **each(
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
    **each("CTCLoss CTCLossV2", lambda step: [Fact(step.dims(0, 3)[1:2]), Fact(step.dims(0, 3))]),
    "CTCBeamSearchDecoder": _beam_search,
    "CTCGreedyDecoder": lambda step: [*sparse.parts(2), Fact((step.dims(0, 3)[1], 1))],
    **each(
        "AdjustContrast DecodeJSONExample "
        "AdjustContrastv2 AdjustHue AdjustSaturation RGBToHSV HSVToRGB DrawBoundingBoxes DrawBoundingBoxesV2 FFT FFT2D "
        "FFT3D IFFT IFFT2D IFFT3D AsString DecodeBase64 EncodeBase64 DecodeCompressed RegexFullMatch RegexReplace "
        "StaticRegexFullMatch StaticRegexReplace StringLength StringLower StringUpper StringStrip StringToHashBucket "
        "StringToHashBucketFast StringToHashBucketStrong StringToNumber UnicodeScript UnicodeTranscode",
        like(0),
    ),
    "Substr": lambda step: algebra.elementwise(step.given),
    "StringJoin": _joined,
    "DecodeRaw": lambda step: Fact((*step.dims(0), None)),
    "DecodeCSV": lambda step: [Fact(step[0].shape)] * len(step.op.outputs),
}
