"""The work of `init`: a first config that today's models pass, and that still holds as models come and go."""

from typing import NamedTuple

from modelgate.core.errors import ModelgateError, NotAModelError
from modelgate.core.model import Port
from modelgate.formats import loading
from modelgate.gate.errors import Errors
from modelgate.gate.request import Request
from modelgate.gate.select.selection import Selection
from modelgate.sources.paths import relative
from modelgate.tools.init import grouping, text
from modelgate.tools.init.survey import Survey, SurveyedModel


def without_nested(selection: Selection) -> tuple[Selection, list[str]]:
    """Drops the models that a nested config governs, and returns the selection with a note on each one dropped."""
    models, notes = dict(selection.models), []
    for path in selection.models:
        nearest = selection.configs.path_for(path)
        if relative(path, ".") is None:
            notes.append(f"{path} lies outside this folder, so its entry applies only with `--config`")
        elif nearest and relative(nearest, "."):
            del models[path]
            notes.append(f"{path} is left out, since it follows {nearest}")
    return selection._replace(models=models), notes


class Written(NamedTuple):
    text: str
    # The models that the config has entries for.
    models: list[SurveyedModel]
    # The errors of the models that got no entry.
    errors: Errors


def write(
    selection: Selection, request: Request, headroom: float, samples: str | None = None, labels: str | None = None
) -> Written:
    survey, errors = Survey(selection, request, samples, labels), Errors(selection.errors)
    found: dict[str, SurveyedModel] = {}
    claimed, inputs = set[str](), list[Port]()
    for path, must_read in selection.models.items():
        try:
            seen = survey.of(path)
        except ModelgateError as error:
            if must_read or not isinstance(error, NotAModelError):
                errors.add(path, error)
            continue
        found[seen.path] = seen
        inputs += seen.inputs or ()
        claimed |= seen.files - {path, seen.path}
    models = [model for path, model in found.items() if path not in claimed]
    if not models:
        return Written("", [], errors)
    if not errors:
        loading.require_used(request.input_shapes, inputs)
    return Written(text.config(grouping.groups(models, selection), headroom), models, errors)
