"""Tables of what each real release of a runtime supports. `python -m scripts.runtimes` writes them."""

from collections.abc import Mapping
from functools import cache

from modelgate.core import package
from modelgate.core.targets import RuntimeRelease


class ReleaseTable:
    def __init__(self, format_folder: str) -> None:
        stored = package.table(f"formats/{format_folder}/runtimes.json")
        self.releases = [RuntimeRelease.of(release) for release in stored["releases"]]
        # By subject, each fact with a bit for every release that it holds of.
        self._facts: Mapping[str, Mapping[str, int]] = stored["facts"]
        self.every = (1 << len(self.releases)) - 1

    def __getitem__(self, subject: str) -> Mapping[str, int]:
        return self._facts.get(subject, {})

    def lacking(self, subject: str, fact: str) -> int:
        return self.every & ~self[subject].get(fact, 0)

    def highest(self, subject: str, release: int) -> int:
        """Returns the highest version of an operator or opset that a runtime release supports, or 0 if it has none."""
        return max((int(fact) for fact, holds in self[subject].items() if holds >> release & 1), default=0)

    def below(self, subject: str, number: int) -> int:
        """Returns a bit mask of the runtime releases that support `subject` only below this version."""
        return sum(holds for fact, holds in self[subject].items() if int(fact) < number)


table_of = cache(ReleaseTable)
