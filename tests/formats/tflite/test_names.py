from modelgate.core.model import Details, Op
from modelgate.formats.tflite.names import own_name, own_names


def ops(kind, source, *joined):
    names = (";".join(["m/bn/FusedBatchNormV3", *(f"m/{layer}/{source}" for layer in each)]) for each in joined)
    return [Op(name, kind, (), (), Details()) for name in names]


def test_one_name_alone_gives_the_first_part_of_the_operators_type():
    assert own_name("m/relu/Relu6;m/a/depthwise;m/b/depthwise;m/c/Conv2D1", "DEPTHWISE_CONV_2D") == "m/a/depthwise"


def test_layers_that_share_a_bias_keep_their_own_names_wherever_the_shared_one_stands():
    for kind, source in (("DEPTHWISE_CONV_2D", "depthwise"), ("CONV_2D", "Conv2D")):
        found = own_names(ops(kind, source, "za", "bz", "cz", "z"))
        assert list(found.values()) == [f"m/{layer}/{source}" for layer in "abc"]
