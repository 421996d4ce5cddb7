import pytest

from tests.gate.repos import commit


@pytest.fixture(params=["commit", "baseline"])
def as_base(request, repo, run, check):
    """Takes the files as they are for the base, and returns a function that checks against it."""

    def take():
        if request.param == "commit":
            commit()
            return lambda: check("--base", "HEAD")
        assert run("check", "--save-baseline", "b.json").code in (0, 1)
        return lambda: check("--baseline", "b.json")

    return take
