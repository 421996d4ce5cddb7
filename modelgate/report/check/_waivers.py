"""The line that a report gives a waiver."""

from modelgate.core import display
from modelgate.core.results.check import Waiver


def described(waiver: Waiver) -> str:
    when = f"until {waiver.until}"
    if waiver.ends_soon:
        when += f", {display.plural(waiver.days_left, 'day')} left" if waiver.days_left else ", which is today"
    use = "" if waiver.used_by else ", not used in this run"
    return f"{waiver.rule} for {waiver.covers}, {when}{use}; {waiver.owner}: {waiver.reason}"
