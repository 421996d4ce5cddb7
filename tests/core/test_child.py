import pytest

from modelgate.core.child import Child, StoppedError
from tests.support import write


@pytest.fixture
def child(tmp_path, monkeypatch):
    service = "import time\ntime.sleep(1.5)\nclass Service:\n    def wait(self, seconds): return time.sleep(seconds)\n"
    monkeypatch.syspath_prepend(write(tmp_path / "slow/slow_start.py", service).parent)
    child = Child("slow_start", "Service")
    yield child
    child.close()


def test_the_limit_is_for_the_work_and_not_for_the_start(child):
    assert child.call("wait", 0, seconds=1) is None
    with pytest.raises(StoppedError, match="did not finish"):
        child.call("wait", 60, seconds=0.1)
