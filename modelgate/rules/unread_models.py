"""The rule that reports models that were found, but not read."""

from modelgate.rules.rule import Outcome, Problem, Target, rule


@rule("unread-models", takes_unread=True)
def unread_models(target: Target) -> Outcome:
    """Flags a model that modelgate recognises and cannot read.

    ## Why
    Only its file size, its growth and its pickle are checked. A pass says nothing about what is in it.

    ## Fix
    Check the model that it was converted from as well. To say that size budgets are enough, give it an entry with
    `opaque: true`; if it is no model of yours, exclude it. The subject is its path.

    ```yaml
    rules:
      unread-models: error
    models:
      - {path: assets/net.mnn, opaque: true, rules: {max-file-bytes: 2 MB}}
    ```
    """
    if target.model.seems and not target.options.get("opaque"):
        message = f"this seems to be {target.model.seems}, which modelgate cannot read: only its files are checked"
        yield Problem(message, target.model.path, ("if that is enough, give it an entry with `opaque: true`",))
