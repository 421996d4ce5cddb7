"""The estimators of a pickle or a skops file, as a `Model`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from modelgate.core import display, limits, tabular
from modelgate.core.errors import NotAModelError
from modelgate.core.model import Model
from modelgate.core.tabular import Flaw, Tabular
from modelgate.formats.common.trees import booster, forest
from modelgate.formats.sklearn import boosters
from modelgate.formats.sklearn.columns import Columns, Origins
from modelgate.formats.sklearn.contents import Contents
from modelgate.formats.sklearn.objects import Instance, Objects
from modelgate.formats.sklearn.structure import Step, Structure, is_fitted
from modelgate.sources.files import File

_LIBRARY = "scikit-learn"
# The file's own object has no key.
_KEYS_OF_THE_MODEL = ("", "model", "clf", "classifier", "regressor", "pipeline")
# These classifiers have no `predict_proba`.
_ONLY_DECIDE = frozenset(
    "LinearSVC NearestCentroid PassiveAggressiveClassifier Perceptron RidgeClassifier RidgeClassifierCV".split()
)
_REGRESSORS = (
    *("Regressor", "Regression", "SVR", "Ridge", "Lasso", "Lars", "ElasticNet", "Pursuit"),
    *("RidgeCV", "LassoCV", "LarsCV", "LarsIC", "ElasticNetCV", "PursuitCV"),
)
_TRANSFORMERS = (
    *("Binarizer", "Discretizer", "Encoder", "Features", "FeatureUnion", "Imputer", "Normalizer", "PCA", "Scaler"),
    *("SelectKBest", "SVD", "Transformer", "Vectorizer"),
)


def from_objects(file: File, roots: Sequence[Any], names: Sequence[str]) -> Model:
    """Returns the model in a file's objects, given the `names` that loading it imports.

    Raises NotAModelError if they hold no estimator.
    """
    objects = Objects(file)
    structure = Structure(file.path, objects)
    with booster.expecting(file.path, "a scikit-learn estimator"):
        outermost = structure.outermost(roots)
        if not outermost:
            raise NotAModelError(file.path, "it holds no estimator")
        contents = Contents(file.path, objects, structure)
        contents.add(outermost)
        described = _Estimators(objects, structure, contents, outermost).describe()
        flaws = (*_unfitted(structure, outermost), *_of_main(names), *described.flaws)
    only = outermost[0].estimator
    return Model(
        file.path,
        only.package
        if len(outermost) == 1 and only.kind == "Booster" and only.package in boosters.PACKAGES
        else "sklearn",
        {file.path: file.size},
        contents.weights,
        metadata={key: value for found in contents.boosters.values() for key, value in found.metadata.items()},
        uncounted_variables=tuple(contents.uncounted),
        descriptions=(booster.ClassCount,),
        tabular=replace(described, flaws=flaws),
    )


def _unfitted(structure: Structure, outermost: Sequence[Step]) -> Iterator[Flaw]:
    for outer in outermost:
        if not (steps := list(structure.unfitted(outer))):
            continue
        kinds = display.listing([step.estimator.kind for step in steps])
        where = f" in its {outer.estimator.kind}" if steps[0].estimator is not outer.estimator else ""
        message = f"{kinds}{where} {'were' if steps[1:] else 'was'} never fitted, so it raises NotFittedError when used"
        # Among other things, it may be kept only for its settings.
        doubtful = outer.name.lower() not in _KEYS_OF_THE_MODEL
        yield Flaw(steps[0].name or steps[0].estimator.kind, message, "call `fit` before saving it", doubtful)


def _of_main(names: Sequence[str]) -> Iterator[Flaw]:
    if own := [name for name in names if name.startswith(("__main__.", "__mp_main__."))]:
        message = f"it needs {display.listing(own)} of the script that saved it, so any other program fails to load it"
        yield Flaw(own[0], message, "move that to a module which the server imports too, and save it again", True)


class _Estimators:
    """Describes a file by its main estimator: the first that predicts, or else the first."""

    def __init__(self, objects: Objects, structure: Structure, contents: Contents, outermost: Sequence[Step]) -> None:
        self._objects, self._structure, self._contents = objects, structure, contents
        self._columns = Columns(objects, structure)
        chains = [structure.steps(step) or [step] for step in outermost]
        predicting = [at for at, steps in enumerate(chains) if self._predicts(steps[-1].estimator)]
        main = predicting[0] if predicting else 0
        (self._key, self._outer), self._steps = outermost[main], chains[main]
        self._all = [*(step.estimator for step in outermost), *(step.estimator for steps in chains for step in steps)]

    def describe(self) -> Tabular:
        last = self._steps[-1].estimator
        found, of_booster = self._features(), self._booster(last)
        count = found.feature_count or 0
        inputs: Origins = list(range(count)) if count <= limits.OUTPUTS else []
        origins = self._columns.through(self._steps[:-1], inputs)
        origins = self._into(last, origins)
        found = self._with_categories(found)
        labelled = [(item.forest, self._labeller(item.owner, found, origins)) for item in self._contents.ensembles]
        versions = (self._objects.scalar(estimator.get("_sklearn_version")) for estimator in self._all)
        version = next((str(version) for version in versions if version), None)
        pickled_by = {_LIBRARY: version} if version else {}
        for stored in self._contents.boosters.values():
            # Only XGBoost's pickles differ from its saved models, and so depend on the release.
            if stored.tabular.library == "XGBoost" and stored.tabular.version:
                pickled_by["xgboost"] = stored.tabular.version
        return replace(
            self._with_predictions(found, last, of_booster),
            library=of_booster.library if of_booster else _LIBRARY,
            version=of_booster.version if of_booster else version,
            estimator=self._title(),
            held_under=self._key,
            trees=forest.summary(labelled),
            pickled_by=pickled_by,
            flaws=tuple(flaw for stored in self._contents.boosters.values() for flaw in stored.tabular.flaws),
        )

    def _title(self) -> str:
        kinds = [step.estimator.kind for step in self._steps]
        return kinds[0] if kinds == [self._outer.kind] else f"{self._outer.kind} of {display.listing(kinds, 6)}"

    def _own_booster(self, estimator: Instance) -> Instance:
        return self._objects.instance(estimator.get("_Booster")) or estimator

    def _booster(self, estimator: Instance) -> Tabular | None:
        found = self._contents.boosters.get(id(self._own_booster(estimator)))
        return found.tabular if found else None

    def _predicts(self, estimator: Instance) -> bool:
        has_task = is_fitted(estimator) and self._task(estimator) not in (None, tabular.TRANSFORMATION)
        return has_task or self._booster(estimator) is not None

    def _task(self, estimator: Instance) -> str | None:
        if estimator.kind.endswith(_TRANSFORMERS):
            return tabular.TRANSFORMATION
        if estimator.get("classes_") is not None or estimator.get("_classes") is not None:
            return "classification"
        if estimator.kind.endswith(_REGRESSORS) and estimator.kind != "LogisticRegression":
            return "regression"
        return "clustering" if estimator.get("cluster_centers_") is not None else None

    def _features(self) -> Tabular:
        """Returns the features that the first step takes."""
        first = self._steps[0].estimator
        if of_booster := self._booster(first):
            return of_booster
        if first.kind == "FeatureUnion" and (parts := list(self._structure.parts(first.get("transformer_list")))):
            first = (self._structure.steps(parts[0]) or parts)[0].estimator
        names = self._objects.texts(first.get("feature_names_in_"))
        counts = (self._objects.count(first.get(key)) for key in ("n_features_in_", "n_features_", "_n_features"))
        count = len(names) or next(filter(None, counts), None) or self._width(first)
        by_name = bool(names) and first.kind == "ColumnTransformer" and self._columns.selects_by_name(first)
        unused = self._columns.unused(first, len(names)) if by_name else ()
        return Tabular(
            feature_count=count,
            feature_names=names,
            requires_names=by_name,
            selects_by_name=by_name,
            unused_features=tuple(names[position] for position in unused),
        )

    def _width(self, estimator: Instance) -> int | None:
        """Returns the number of features of an estimator from a release that does not store it."""
        arrays = (self._objects.array(estimator.get(key)) for key in ("coef_", "support_vectors_", "cluster_centers_"))
        return next((array.shape[-1] for array in arrays if array is not None and array.ndim), None)

    def _into(self, last: Instance, origins: Origins) -> Origins:
        """Notes the categories that the last step knows, and returns the origins of the columns that it splits on."""
        of_booster = self._booster(last)
        if of_booster and len(self._steps) > 1 and of_booster.feature_count == len(origins):
            for index, origin in enumerate(origins):
                if origin is not None and (values := of_booster.categories.get(of_booster.label(index))):
                    self._columns.categories.setdefault(origin, values)
        # Histogram boosting encodes its categorical features itself, and moves them to the front.
        if encoder := self._objects.instance(last.get("_preprocessor")):
            return self._columns.through([Step("", encoder)], origins)
        self._columns.through(self._steps[-1:], origins)
        return origins

    def _with_categories(self, found: Tabular) -> Tabular:
        known = self._columns.categories
        if not known:
            return found
        return replace(
            found,
            feature_types=tuple(tabular.CATEGORY if at in known else "" for at in range(found.feature_count or 0)),
            categories={found.label(index): known[index] for index in sorted(known)},
            open_categories=tuple(map(found.label, sorted(self._columns.open_categories))),
        )

    def _labeller(self, owner: Instance, found: Tabular, origins: Origins) -> Callable[[int], str]:
        """Returns a function that names the features of an estimator's trees, by the model's inputs if it can."""
        own = self._contents.boosters.get(id(owner))
        names = own.tabular.names if own else self._objects.texts(owner.get("feature_names_in_"))
        width = own.tabular.feature_count if own else self._objects.count(owner.get("n_features_in_"))
        is_last = owner is self._own_booster(self._steps[-1].estimator)
        if not (is_last and width == len(origins)) or owner.get("estimators_features_") is not None:
            return partial(tabular.label, names)

        def label(index: int) -> str:
            origin = origins[index] if index < len(origins) else None
            return f"derived column {index}" if origin is None else found.label(origin)

        return label

    def _with_predictions(self, found: Tabular, last: Instance, of_booster: Tabular | None) -> Tabular:
        classes = self._classes(last)
        if of_booster:
            # A wrapper may have labels for the classes that its booster numbers.
            has_labels = bool(classes) and classes != of_booster.classes
            return replace(
                found,
                classes=classes if has_labels else of_booster.classes,
                # A wrapper predicts the labels themselves, even if they are only numbers.
                has_own_classes=of_booster.has_own_classes or last.kind != "Booster",
                targets=of_booster.targets,
                objective=of_booster.objective,
                predicts=of_booster.predicts,
            )
        task = self._task(last) if is_fitted(last) else None
        predicts = {"classification": tabular.PROBABILITY, "regression": tabular.ESTIMATE}.get(task or "")
        if task == "classification" and self._only_decides(last):
            task = "classification without predict_proba"
        return replace(found, classes=classes, targets=self._targets(last, task), objective=task, predicts=predicts)

    def _classes(self, estimator: Instance) -> tuple[str, ...]:
        stored = estimator.get("classes_")
        stored = estimator.get("_classes") if stored is None else stored
        if estimator.kind == "TargetEncoder":
            return ()
        # A classifier of several targets has a row of classes for each.
        rows = [self._objects.texts(row) for row in self._objects.items(stored)]
        if rows and all(len(row) > 1 for row in rows):
            return tuple(f"{target}: {name}" for target, row in enumerate(rows) for name in row)
        return self._objects.texts(stored)

    def _only_decides(self, estimator: Instance) -> bool:
        if estimator.kind in ("SVC", "NuSVC"):
            return estimator.get("probability") is not True
        if estimator.kind == "SGDClassifier":
            return self._objects.scalar(estimator.get("loss")) not in ("log", "log_loss", "modified_huber")
        return estimator.kind in _ONLY_DECIDE

    def _targets(self, estimator: Instance, task: str | None) -> int | None:
        if task != "regression":
            return None
        if estimator.kind == "MultiOutputRegressor":
            return len(self._objects.items(estimator.get("estimators_")))
        coefficients = self._objects.array(estimator.get("coef_"))
        if coefficients is not None:
            return coefficients.shape[0] if coefficients.ndim == 2 else 1
        return self._objects.count(estimator.get("n_outputs_"))
