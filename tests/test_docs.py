"""The docs' commands run, their configs are valid, and their links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
import textwrap

import pytest

from modelgate.config.validation import validate
from modelgate.core.options import document
from modelgate.rules.registry import RULES
from tests.support import FIXTURES, ROOT, git

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
CONFIG_KEYS = re.compile(r"^(version|extends|exclude|rules|models|accept):", re.MULTILINE)
# Setting up is what `make test` and the hook's test do.
SETS_UP = ("pip ", "make ", "git clone", "cd ")


def blocks(page, language):
    found = re.findall(rf"(?ms)^( *)```{language}\n(.*?)^\1```", page.read_text(encoding="utf-8"))
    return [textwrap.dedent(text) for _, text in found]


def pages_with(language):
    return pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, language)], ids=lambda page: page.name)


@pytest.fixture
def examples(project, monkeypatch):
    shutil.copytree(ROOT / "examples", project / "examples")
    for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "examples"]):
        git(*command)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"])


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pages_with("sh")
def test_commands_run(examples, page):
    lines = "".join(blocks(page, "sh")).splitlines()
    script = "\n".join(line for line in lines if not line.startswith(SETS_UP))
    done = subprocess.run([shutil.which("bash"), "-ex", "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pages_with("yaml")
def test_configs_are_valid(page):
    for text in blocks(page, "yaml"):
        parsed = document.parse(text.encode(), page.name)
        assert parsed.fields
        if CONFIG_KEYS.search(text):
            validate(parsed, RULES, pack=False)


def test_the_python_example_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    (code,) = blocks(ROOT / "docs/configuration.md", "python")
    exec(code, {})
    assert capsys.readouterr().out.startswith("198 ")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if page.name not in readme] == []


def test_the_fixtures_stay_small():
    files = [path for path in FIXTURES.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    assert sum(path.stat().st_size for path in files) < 2_000_000
