"""Two rules of a team's own."""

from collections.abc import Iterator

from modelgate.plugin import COUNT, SHARE, Model, Option, Problem, rule


@rule("max-rank", Option("limit", COUNT, "The most dimensions that pass.", required=True))
def max_rank(model: Model, limit: int) -> Iterator[Problem]:
    """Limits the number of dimensions of each weight.

    ## Why
    Our accelerator leaves a larger tensor to the CPU.

    ## Fix
    Reshape it when exporting.
    """
    for weight in model.weights:
        if len(weight.shape) > limit:
            yield Problem(f"{weight.name} has {len(weight.shape)} dimensions", subject=weight.name)


@rule("max-shrinkage", Option("limit", SHARE, "The share of parameters that may go.", default=0.5), needs_base=True)
def max_shrinkage(model: Model, limit: float) -> Iterator[Problem]:
    """Finds a model that lost many of its parameters, as when a stand-in is committed by mistake."""
    if model.base and (now := model.figure("params")) < (1 - limit) * (before := model.base.figure("params")):
        yield Problem(f"its parameters fell from {before:,} to {now:,}")
