"""The rule against a chat template that makes another prompt of the same chat."""

from modelgate.rules import differences
from modelgate.rules.rule import Outcome, Target, rule


@rule("prompt-change", scope="change")
def prompt_change(target: Target) -> Outcome:
    """Flags another prompt for the same chat, and a chat template that is lost.

    ## Why
    A chat model is trained on one exact format. With a line break less, or another default system message, it still
    answers, and worse.

    Both versions render a fixed set of chats, wherever each keeps its template, and the finding shows the first
    difference. These pass: a template that moved or was only reformatted, a chat that only the new one supports, and a
    branch for what the base ignored, such as tools.

    ## Fix
    Restore the template, or accept the change. [Releases](releases.md#chat-templates) lists the chats.

    ```yaml
    rules:
      prompt-change: error
    ```
    """
    yield from differences.problems(target, "prompt")
