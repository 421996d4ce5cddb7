import pytest

from modelgate.core.options import amounts, globs


@pytest.mark.parametrize("text", ["25000", "25_000", "25,000", "25 000", "2.5e4", "25k", "25 K", "0.025M", "25000.0"])
def test_counts(text):
    assert amounts.count(text) == 25_000


@pytest.mark.parametrize(("text", "value"), [("7B", 7 * 10**9), ("7G", 7 * 10**9), ("4.35M", 4_350_000)])
def test_large_counts_are_exact(text, value):
    assert amounts.count(text) == value


@pytest.mark.parametrize(
    ("text", "value"),
    [("300 KB", 300_000), ("300kib", 307_200), ("1.5 GiB", 3 * 2**29), ("7B", 7), ("1,024", 1024), ("1.1 KiB", 1126)],
)
def test_sizes(text, value):
    assert amounts.size(text) == value


@pytest.mark.parametrize("text", ["", "-1", "1,5M", "0,500M", "25.000", "1.5", "5 MB", "many", "1e999", "5%", ".inf"])
def test_what_is_not_a_count(text):
    with pytest.raises(ValueError, match="Write it like"):
        amounts.count(text)


def test_a_bad_unit_gets_the_nearest():
    with pytest.raises(ValueError, match="Did you mean `MB`"):
        amounts.size("50M")


@pytest.mark.parametrize(
    ("name", "glob", "matches"),
    [("a/b/c", "a/*", True), ("a/b", "b", False), ("w[0]", "w[0]*", True), ("w0", "w[0]*", False), ("Ab", "a?", False)],
)
def test_name_globs(name, glob, matches):
    assert globs.matches(name, glob) is matches
