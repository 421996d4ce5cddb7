import pytest

from modelgate.config.editor import Addition, Editor
from modelgate.core.options import yaml_parser

LINE = [Addition.of("c: 3")]


@pytest.mark.parametrize(
    ("before", "removed", "added", "after"),
    [
        ("", "", LINE, "accept:\n  c: 3\n"),
        ("# Only this.", "", LINE, "# Only this.\naccept:\n  c: 3"),
        ("accept:\nx: 1", "", LINE, "x: 1\naccept:\n  c: 3"),
        ("x: 1\naccept: {}", "", LINE, "x: 1\naccept:\n  c: 3"),
        ("---\n  x: 1\n...\n", "", LINE, "---\n  x: 1\n  accept:\n    c: 3\n...\n"),
        ("x: |\n  text\n# Last.\n", "", LINE, "x: |\n  text\naccept:\n  c: 3\n# Last.\n"),
        ("? x\n: |\n  text\n", "", LINE, "? x\n: |\n  text\naccept:\n  c: 3\n"),
        ("x: &a [1]\ny: *a\n", "", LINE, "x: &a [1]\ny: *a\naccept:\n  c: 3\n"),
        ('{"x": "é😀"}', "", LINE, '{"x": "é😀", accept: {c: 3}}'),
        ("accept: { a: 1, b: 2 }  # Why.", "a", LINE, "accept: { b: 2, c: 3 }  # Why."),
        ("accept: {a: 1, b: 2}", "b", [], "accept: {a: 1}"),
        ("accept: {a: 1, b: 2,}", "ab", LINE, "accept: {c: 3}"),
        (
            "accept:\n    a: 1\n    b:\n    - 2\n\n# Next.\nx: 1\n",
            "b",
            LINE,
            "accept:\n    a: 1\n    c: 3\n\n# Next.\nx: 1\n",
        ),
        ("accept:\n  a: 1", "a", LINE, "accept:\n  c: 3"),
        ("x: 1\naccept:\n  a: 1\n# Next.\ny: 2\n", "a", [], "x: 1\n# Next.\ny: 2\n"),
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_lines_come_and_go_and_the_rest_stays(before, removed, added, after, encoding, newline):
    newline = newline if "\n" in before else "\n"
    editor = Editor("c.yaml", before.replace("\n", newline).encode(encoding))
    editor.revise_under("accept", removed=[editor.root.fields["accept"].fields[key] for key in removed], added=added)
    assert editor.edited() == after.replace("\n", newline).encode(encoding)


@pytest.mark.parametrize(
    ("before", "wanted", "after"),
    [
        ("k:   5 KB  # Why.", "6 KB", "k:   6 KB  # Why."),
        ('k: "5 KB"', "6 KB", 'k: "6 KB"'),
        ("k: 'a'", '"b c"', 'k: "b c"'),
        ("k: &limit 5\nj: *limit", "6", "k: &limit 6\nj: *limit"),
        ("j: &limit 5\nk: *limit", "6", "j: &limit 5\nk: 6"),
        ("j: &m {k: 5}\n<<: *m", "6", "j: &m {k: 6}\n<<: *m"),
        ("k:\n- a  # One.\n- b  # Two.\n", "[b]", "k:\n- b  # Two.\n"),
        ("k:\n- name: a\n  size: 1\nj: 1", "[{name: a, size: 2}, b]", "k:\n- name: a\n  size: 2\n- b\nj: 1"),
        ("k:\n- name: a\n  size: 1\n", "[{name: a}]", "k:\n- {name: a}\n"),
        ("k:\n- a\nj: 1", "[]", "k: []\nj: 1"),
        ("k: [a,\n    b]", "[a, c, d]", "k: [a,\n    c, d]"),
    ],
)
def test_only_what_differs_is_rewritten(before, wanted, after):
    editor = Editor("c.yaml", before.encode())
    editor.update(editor.root.fields["k"], yaml_parser.parse(wanted.encode(), "wanted"))
    assert editor.edited().decode() == after
