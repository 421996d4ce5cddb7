"""What a waiver does to a finding, and how one is worded."""

from dataclasses import replace

from modelgate.core import display
from modelgate.core.results.check import Finding, Waiver

SOON_DAYS = 14


def applied(finding: Finding, waiver: Waiver) -> Finding:
    if waiver.days_left < 0:
        line = f"the waiver of {waiver.owner} expired after {waiver.until} ({waiver.location})"
        return replace(finding, message=f"{finding.message}; its waiver expired", details=(line, *finding.details))
    line = f"waiver of {waiver.owner}: {waiver.reason}"
    message = f"{finding.message}; waived until {waiver.until}"
    return replace(finding, severity="warning", excused=True, message=message, details=(line, *finding.details))


def described(waiver: Waiver) -> str:
    when = f"until {waiver.until}"
    if waiver.days_left <= SOON_DAYS:
        when += f", {display.plural(waiver.days_left, 'day')} left" if waiver.days_left else ", which is today"
    use = "" if waiver.used_by else ", not used in this run"
    return f"{waiver.rule} for {waiver.covers}, {when}{use}; {waiver.owner}: {waiver.reason}"
