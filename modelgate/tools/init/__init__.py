"""The work of `init`: a first config that today's models pass, and that still holds as models come and go."""

from collections.abc import Sequence
from typing import NamedTuple

from modelgate.config.config import Config
from modelgate.config.drafts import Drafts
from modelgate.core.errors import ModelgateError, NotAModelError
from modelgate.core.model import Port
from modelgate.formats import loading
from modelgate.gate.errors import Errors
from modelgate.gate.request import Request
from modelgate.gate.select.selection import Selection
from modelgate.releases.registry import RELEASES
from modelgate.sources.paths import parent, relative
from modelgate.tools.init import grouping, text
from modelgate.tools.init.grouping import Family
from modelgate.tools.init.samples import Samples
from modelgate.tools.init.survey import Survey, SurveyedModel


def without_nested(selection: Selection) -> tuple[Selection, list[str]]:
    """Drops the models that a nested config governs, and returns the selection with a note on each one dropped."""
    models, notes = dict(selection.models), []
    for path in selection.models:
        nearest = selection.configs.path_for(path)
        if relative(path, ".") is None:
            notes.append(f"{path} lies outside this folder, so its entry applies only with `--config`")
        elif nearest and relative(parent(nearest), ".") not in (None, "."):
            del models[path]
            notes.append(f"{path} is left out, since it follows {nearest}")
    return selection._replace(models=models), notes


class Surveyed(NamedTuple):
    models: list[SurveyedModel]
    families: list[Family]
    # The errors of the models that get no entry.
    errors: Errors


def find_families(selection: Selection, request: Request, samples: Samples, update: bool) -> Surveyed:
    """Reads the selected models and sorts them into families. For an `update`, only those that have no entry."""
    surveying, errors = Survey(selection, request, samples), Errors(selection.errors)
    listed = {path for path in selection.models if update and selection.configs.for_path(path).entries.matching(path)}
    found: dict[str, SurveyedModel] = {}
    claimed, inputs = set[str](), list[Port]()
    for path in (path for path in selection.models if path not in listed):
        try:
            seen = surveying.of(path)
        except ModelgateError as error:
            if selection.models[path] or not isinstance(error, NotAModelError):
                errors.add(path, error)
            continue
        found[seen.path] = seen
        inputs += seen.inputs or ()
        claimed |= seen.files - {path, seen.path}
    models = [model for path, model in found.items() if path not in claimed]
    if models and not errors:
        loading.require_used(request.input_shapes, inputs)
    # A server's config that is checked by itself has no size worth a budget.
    manifests = {release.manifest.format for release in RELEASES if release.manifest}
    sized = [model for model in models if model.format not in manifests] or ([] if update else models)
    return Surveyed(models, grouping.families(sized, selection, sorted(listed)), errors)


def add_entries(drafts: Drafts, config: Config, families: Sequence[Family], headroom: float) -> None:
    assert config.path is not None
    extended = [pack.file.strip("<>") for pack in config.packs]
    drafts.editor(config.path).revise_under("models", added=list(text.additions(families, headroom, extended)))
    drafts.settle()
