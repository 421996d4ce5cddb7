"""The rule against a tokenizer that gives other ids than the base's, and against a lost stop token."""

from modelgate.rules import differences
from modelgate.rules.rule import Outcome, Target, rule


@rule("tokenizer-change", scope="change")
def tokenizer_change(target: Target) -> Outcome:
    """Flags other ids for the same text, and a stop token that is lost.

    ## Why
    The weights know tokens only by their ids. With a renumbered token, another way to split a text or a second start
    token, the model loads and gives worse answers. Without its stop token it talks on until it is cut off.

    The whole vocabulary is compared, and both tokenizers encode a fixed set of texts. These pass: another layout with
    the same ids, appended tokens, a placeholder such as `<|reserved_3|>` that gets a name, and a further stop token.
    What changes the ids for some libraries only, such as a fixed length in `tokenizer.json`, is a warning.

    ## Fix
    Ship the tokenizer that the weights were trained with, or accept the change. The subjects are `vocabulary`, `ids`,
    `special tokens` and `stop token`. [Releases](releases.md#tokenizers) has the layouts that are read.

    ```yaml
    rules:
      tokenizer-change: error
    ```
    """
    yield from differences.problems(target, "tokenizer")
