"""This module reads each side of a model once, for all the configs, totals and bases that ask for it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from modelgate.analysis.analysis import Analysis, InputShapes
from modelgate.config.settings import Settings
from modelgate.core.dependency import Dependency
from modelgate.core.errors import PointerError, ReadError
from modelgate.core.memo import Memo
from modelgate.core.model import Model
from modelgate.core.read_options import ReadOptions
from modelgate.core.setup import Setup, ValueNeeds
from modelgate.formats import dispatch, loading
from modelgate.gate.request import Request
from modelgate.sources.stack import Stack


class ReadCache(Memo):
    """A cache for the model that is being checked. Settings that measure it in the same way get the same analysis."""

    def __init__(self, request: Request) -> None:
        super().__init__()
        self._request, self._wanted, self._values = request, frozenset[str](), ValueNeeds()

    def begin(self, setups: Iterable[Setup] = ()) -> None:
        """Frees the last model's analysis, and records which metrics and value checks the next one must provide.

        `setups` has the needs of each config, so that one read serves them all.
        """
        self.clear()
        self._wanted, self._values = frozenset(), ValueNeeds()
        for setup in setups:
            self._wanted, self._values = self._wanted | setup.wanted, self._values.filled_from(setup.values)

    def new(self, tree: Stack, settings: Settings, *, fetch: bool, is_alone: bool = False) -> Analysis:
        """Returns the analysis of a model on disk, read as its settings say.

        If the model `is_alone` in the run, each shape on the command line must be for it.
        """
        tree, model = self._model(tree, settings.path, self._request.options(settings), fetch)
        asked = self._request.input_shapes if is_alone else loading.shapes_for(model, self._request.input_shapes)
        setup = settings.setup
        setup = setup._replace(values=setup.values.filled_from(self._values))
        return self._analysis(tree, model, {**settings.input_shapes, **asked}, setup, settings.named_dependencies)

    def old(
        self, tree: Stack, path: str, preferred: Sequence[Settings], named: Sequence[Dependency], *, fetch: bool
    ) -> Analysis:
        """Returns the analysis of a base's model, read by the first settings that fit it.

        The change may have renamed a signature or an input, so the preferred settings may not.
        """
        *choices, last = dict.fromkeys((*map(self._request.options, preferred), ReadOptions()))
        for options in choices:
            try:
                tree, model = self._model(tree, path, options, fetch)
                break
            except ReadError as error:
                if isinstance(error, PointerError) or options == ReadOptions():
                    raise
        else:
            tree, model = self._model(tree, path, last, fetch)
        shapes: dict[str, tuple[int, ...]] = {}
        for given in (*(settings.input_shapes for settings in reversed(preferred)), self._request.input_shapes):
            for name, sizes in given.items():
                with suppress(ReadError):
                    shapes |= loading.by_input_name(model, {name: sizes})
        setup = preferred[0].setup._replace(values=ValueNeeds()) if preferred else Setup()
        return self._analysis(tree, model, shapes, setup, named)

    def _model(self, tree: Stack, path: str, options: ReadOptions, fetch: bool) -> tuple[Stack, Model]:
        # Content that was downloaded for one purpose serves the others too.
        tree = tree.fetching(fetch or (self._request.fetch and (tree.fetching(), path, options) in self.values))
        return tree, self.get((tree, path, options), lambda: dispatch.read(tree, path, options))

    def _analysis(
        self, tree: Stack, model: Model, shapes: InputShapes, setup: Setup, named: Sequence[Dependency]
    ) -> Analysis:
        setup = setup._replace(wanted=setup.wanted | self._wanted)
        companions = tuple(dependency for dependency in named if dependency.is_companion)
        key = model, frozenset(shapes.items()), setup, companions
        return self.get(key, lambda: loading.analyse(tree, model, shapes, setup, companions))
