"""The rule that a model's chat template serves a plain chat."""

from modelgate.analysis.language.language import language_of
from modelgate.core.errors import NotApplicableError, ReadError
from modelgate.rules.rule import Outcome, Problem, Target, rule


@rule("chat-template")
def chat_template(target: Target) -> Outcome:
    """Checks that the chat template renders a plain chat, with real special tokens, and ends a turn on a stop token.

    ## Why
    A template that does not parse fails every chat. A special token that the tokenizer lacks, or that a GGUF file does
    not mark as a control token, is spelled out in pieces. If a turn ends on a token that does not stop generation, the
    model talks on until it is cut off.

    Only what breaks a plain chat is reported. The template runs in a sandbox, within [limits](limits.md).

    ## Fix
    Take the template, the tokenizer and the stop tokens from the same release. The subject is the token, or the file.

    ```yaml
    rules:
      chat-template: error
    ```
    """
    language = language_of(target.analysis)
    try:
        if not (templates := language.templates()):
            raise NotApplicableError("it has no chat template")
        from modelgate.analysis.language import template_faults

        for fault in template_faults.faults(language, templates):
            yield Problem(fault.message, fault.subject, (fault.effect,), doubtful=fault.doubtful)
    except ReadError as error:
        # `config-mismatch` reports the file, so that one cause gives one finding.
        raise NotApplicableError(f"{error.path} cannot be read: {error.cause}") from error
