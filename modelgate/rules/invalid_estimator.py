"""The rule against tabular models that are saved whole, and still cannot predict."""

from modelgate.core.errors import NotApplicableError
from modelgate.rules.rule import Outcome, Problem, Target, rule


@rule("invalid-estimator")
def invalid_estimator(target: Target) -> Outcome:
    """Flags an estimator that was never fitted, or that only the script which trained it can load.

    ## Why
    A pipeline that is pickled before `fit`, or with a step that was replaced afterwards, loads well and raises
    `NotFittedError` at the first request. A class or a function of the training script is pickled as `__main__.NAME`,
    which a server does not have. A booster whose base score or tree weights are NaN predicts only NaN.

    ## Fix
    Save the estimator after `fit`; of a search, save the search or its `best_estimator_`. Move your own classes to a
    module that the server imports too. The subject is the step's name, else its class; or the name in `__main__`.

    By default it only warns of a name in `__main__`, and of an unfitted estimator that is saved among other things,
    unless its key says that it is the model.

    ```yaml
    rules:
      invalid-estimator: {ignore: [__main__.GapFiller]}
    ```
    """
    if target.model.tabular is None:
        raise NotApplicableError("it is no tabular model")
    for flaw in target.model.tabular.flaws:
        yield Problem(flaw.message, flaw.subject, (flaw.remedy,), doubtful=flaw.doubtful)
