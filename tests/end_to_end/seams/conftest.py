import pytest

from modelgate.formats.registry import READERS
from modelgate.rules.registry import RULES


@pytest.fixture
def add_format():
    before = list(READERS)
    yield READERS.append
    READERS[:] = before


@pytest.fixture
def add_rule(monkeypatch):
    return lambda rule: monkeypatch.setitem(RULES, rule.name, rule)
