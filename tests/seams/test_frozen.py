"""Our frozen records, held against Python's dataclasses."""

import copy
import dataclasses
import pickle
from typing import ClassVar, NamedTuple

import pytest

from modelgate.core import frozen


@frozen.dataclass(frozen=True)
class Named:
    kind: ClassVar[str] = "named"
    name: str


@frozen.dataclass(frozen=True)
class Ours(Named):
    size: int = 1
    notes: list[str] = frozen.field(default_factory=list, repr=False)


@dataclasses.dataclass(frozen=True)
class Theirs:
    name: str
    size: int = 1
    notes: list[str] = dataclasses.field(default_factory=list, repr=False)


@pytest.mark.parametrize(
    ("values", "named"), [(["a"], {}), (["a", 2, ["n"]], {}), (["a"], {"notes": ["n"]}), ([], {"size": 3, "name": "a"})]
)
def test_a_record_is_made_and_shown_alike(values, named):
    ours, theirs = Ours(*values, **named), Theirs(*values, **named)
    assert dataclasses.asdict(ours) == dataclasses.asdict(theirs)
    assert repr(ours) == repr(theirs).replace("Theirs", "Ours")
    assert ours == Ours(*values, **named) == copy.deepcopy(ours) == pickle.loads(pickle.dumps(ours))
    assert dataclasses.replace(ours, size=9) == frozen.replace(ours, size=9) != ours


@pytest.mark.parametrize(
    ("values", "named"),
    [([], {}), (["a", 2, [], 4], {}), (["a"], {"other": 1}), ([], {"other": 1}), (["a"], {"name": "b"})],
)
@pytest.mark.parametrize("record", [Ours, Theirs])
def test_wrong_arguments_are_refused(record, values, named):
    with pytest.raises(TypeError):
        record(*values, **named)


def test_a_record_cannot_change_and_shares_no_default():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Ours("a").size = 2
    assert Ours("a").notes is not Ours("a").notes
    assert len({Named("a"), Named("a"), Named("b")}) == 2
    assert [each.name for each in dataclasses.fields(Ours)] == ["name", "size", "notes"]


class Row(frozen.NamedTuple):
    name: str
    size: int = 1

    @property
    def twice(self):
        return 2 * self.size


class TheirRow(NamedTuple):
    name: str
    size: int = 1


@pytest.mark.parametrize(("values", "named"), [(["a"], {}), (["a", 2], {}), ([], {"size": 3, "name": "a"})])
def test_a_tuple_is_made_and_shown_alike(values, named):
    ours, theirs = Row(*values, **named), TheirRow(*values, **named)
    assert (ours, hash(ours), ours._asdict(), ours.twice) == (theirs, hash(theirs), theirs._asdict(), 2 * theirs.size)
    assert repr(ours) == repr(theirs).replace("TheirRow", "Row")
    for alike in (copy.deepcopy(ours), pickle.loads(pickle.dumps(ours)), Row._make(iter(ours)), ours._replace()):
        assert (type(alike), alike) == (Row, ours)
    assert ours._replace(size=9) == theirs._replace(size=9)


@pytest.mark.parametrize("make", [Row, lambda: Row("a", 1, 2), lambda: Row("a", x=1), lambda: Row("a")._replace(x=1)])
def test_a_tuple_refuses_wrong_arguments(make):
    with pytest.raises(TypeError):
        make()
