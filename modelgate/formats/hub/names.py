"""The files that are companions."""

NAMES = frozenset(
    "config.json generation_config.json adapter_config.json preprocessor_config.json processor_config.json "
    "tokenizer.json tokenizer_config.json special_tokens_map.json added_tokens.json vocab.json vocab.txt merges.txt "
    "tokenizer.model spiece.model sentencepiece.bpe.model spm.model chat_template.jinja chat_template.json".split()
)
