"""The wording, shared by all report formats, for what happened to a model's activations and outputs."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from modelgate.core import display

if TYPE_CHECKING:
    from modelgate.core.results.diff import Behaviour, LayerChange, OutputFigures
    from modelgate.core.scores import Score


# A score is broken if it lost this share of its value; an error, if it grew by the inverse.
_BROKEN = 0.1


def headline(behaviour: Behaviour, with_scores: bool = True) -> str:
    """Returns a line such as `answers: 99.5% the same on 200 samples; accuracy 98.0% -> 97.5%`."""
    outputs = behaviour.outputs
    on = f"on {display.plural(behaviour.samples, 'random input' if behaviour.is_random else 'sample')}"
    agreements = [output.top1_agreement for output in outputs if output.top1_agreement is not None]
    errors = [output.relative_error for output in outputs if output.relative_error is not None]
    parts = [f"{min(agreements):.1%} the same {on}" if agreements else f"compared {on}" if errors else f"it ran {on}"]
    if cosines := [it.min_cosine for it in outputs if it.holds == "embedding" and it.min_cosine is not None]:
        parts.append(f"cosine at least {min(cosines):.4f}")
    for name in _score_names(behaviour) if with_scores else ():
        parts += [f"{name} {_score(output, name)}" for output in outputs if name in output.scores][:1]
    parts += (
        [f"outputs differ by {display.share(max(errors))}" if max(errors) else "outputs identical"] if errors else []
    )
    parts += [f"{display.shorten(output.name)} {output.problem}" for output in outputs if output.problem][:2]
    other = "" if behaviour.against in (None, "base") else f" against {behaviour.against}"
    return f"answers{other}: {'; '.join(parts)}"


def alarm(behaviour: Behaviour | None) -> str | None:
    """Returns a line on the first score that became far worse, such as `accuracy fell from 98.0% to 29.0%`."""
    for output in behaviour.outputs if behaviour else ():
        for name, both in output.scores.items():
            if both.old is None or both.new is None or (score := _built_in(name)) is None:
                continue
            better, worse = (both.old, both.new) if score.is_better_higher else (both.new, both.old)
            if worse < (1 - _BROKEN) * better:
                old, new = (display.score(value, score.is_share) for value in (both.old, both.new))
                return f"{name} {'fell' if score.is_better_higher else 'rose'} from {old} to {new}"
    return None


def _built_in(name: str) -> Score | None:
    from modelgate.core.scores import SCORES

    return SCORES.get(name)


def _score_names(behaviour: Behaviour) -> list[str]:
    return list(dict.fromkeys(name for output in behaviour.outputs for name in output.scores))


def _score(output: OutputFigures, name: str) -> str:
    both = (score.old, score.new) if (score := output.scores.get(name)) else ()
    is_share = bool((known := _built_in(name)) and known.is_share)
    return " -> ".join(display.score(value, is_share) for value in both if value is not None)


def remarks(behaviour: Behaviour, said: Collection[str] = ()) -> Iterator[str]:
    """Yields the lines that explain how two models' outputs differ, except those that a finding has `said`."""
    yield from (line for line in behaviour.reasons if line not in said)
    if behaviour.is_random and behaviour.against:
        yield "random inputs show equivalence, not quality"
    yield from behaviour.notes


def output_rows(behaviour: Behaviour) -> tuple[list[str], list[list[str]]]:
    """Returns a table's titles and rows, without the columns that no output has."""
    scores = _score_names(behaviour)
    titles = ["output", "max abs error", "relative error", "min cosine", "top-1 agreement", *scores, "worst samples"]
    rows = [
        [
            output.name,
            "" if output.max_abs_error is None else f"{output.max_abs_error:.3g}",
            "" if output.relative_error is None else display.share(output.relative_error),
            "" if output.min_cosine is None else f"{output.min_cosine:.4f}",
            "" if output.top1_agreement is None else f"{output.top1_agreement:.1%}",
            *(_score(output, name) for name in scores),
            ", ".join(map(str, output.worst_samples)),
        ]
        for output in behaviour.outputs
    ]
    kept = [at for at in range(len(titles)) if any(row[at] for row in rows)]
    return [titles[at] for at in kept], [[row[at] for at in kept] for row in rows]


def amount(layer: LayerChange) -> str:
    return "" if layer.relative_change is None else display.share(layer.relative_change)
