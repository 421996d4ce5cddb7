import pytest

from modelgate.analysis.language import encodings, pruning
from modelgate.core.language import Definition, Tokenizer
from tests.releases.hub.chat import IDS, MERGES, SPECIAL, tokenizer_json

TOKENIZER = Tokenizer("tokenizer.json", IDS, {token: IDS[token] for token in SPECIAL})


@pytest.mark.parametrize("changes", [{}, {"normalizer": {"type": "Lowercase"}}, {"merges": [*MERGES, "no such"]}])
def test_a_pruned_tokenizer_answers_as_the_whole_one(monkeypatch, changes):
    definition, texts = Definition(tokenizer_json(**changes)), encodings.usual_texts(TOKENIZER)
    whole = encodings.encoded(TOKENIZER, definition, texts)
    monkeypatch.setattr(pruning, "_LEAST_TOKENS", 1)
    assert encodings.encoded(TOKENIZER, definition, texts) == whole
    assert bool(whole.encodings) != ("merges" in changes)


def test_it_leaves_out_what_no_text_has(monkeypatch):
    monkeypatch.setattr(pruning, "_LEAST_TOKENS", 1)
    pruned = pruning.for_texts(Definition(tokenizer_json()), lambda definition: [[IDS[letter] for letter in "Hello"]])
    assert '"Hell"' in pruned and '"qz"' not in pruned
