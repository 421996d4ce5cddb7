import os

import pytest

from tests.analysis.compare.models import network
from tests.gate.repos import LOCAL
from tests.support import git


@pytest.fixture
def submodule(repo):
    """A repository of its own, which the function commits and then bumps the submodule `lib` to."""
    source = repo.with_name("lib")
    git("init", "--initial-branch=main", source)

    def bump():
        git("add", "--all", cwd=source)
        git("commit", "--allow-empty", "--message", "change", cwd=source)
        git(
            *LOCAL, "submodule", *(("update", "--remote") if os.path.exists("lib") else ("add", source.as_uri(), "lib"))
        )

    network("m.onnx")
    return source, bump
