import shutil

import pytest

from tests.end_to_end.action.pull_request import PullRequest
from tests.report.comment.github_server import serve


@pytest.fixture
def pull(tmp_path):
    if not shutil.which("bash"):
        pytest.skip("the Action's steps need bash")
    with serve() as github:
        yield (pull := PullRequest(tmp_path, github))
    # An environment takes over 100 MB, and pytest keeps the folders of three runs.
    shutil.rmtree(pull.temp, ignore_errors=True)
