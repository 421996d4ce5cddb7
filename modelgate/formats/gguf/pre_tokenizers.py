"""How llama.cpp splits a text before it merges bytes, by the name in `tokenizer.ggml.pre`."""

_SUFFIXES = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)"
_LEAD, _SPACES = r"[^\r\n\p{L}\p{N}]?", r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_DIGIT, _THREE_DIGITS = r"\p{N}", r"\p{N}{1,3}"
_CJK = "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+"


def _by_words(digits: str) -> str:
    return rf"{_SUFFIXES}|{_LEAD}\p{{L}}+|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}"


def _by_case(digits: str, suffix: str = "") -> str:
    words = f"{_LEAD}{_UPPER}*{_LOWER}+{suffix}|{_LEAD}{_UPPER}+{_LOWER}*{suffix}"
    return rf"{words}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"


_LLAMA3 = "llama3 llama-v3 llama-bpe falcon3 falcon-h1 midm-2.0 jina-v5-nano lfm2"
_PATTERNS = {
    "default": (r"[\p{P}\$\+<=>\^~\|]+", _GPT2, r"\p{N}+", "[0-9][0-9][0-9]"),
    "falcon": (r"[\p{P}\$\+<=>\^~\|`]+", _GPT2, "[0-9][0-9][0-9]"),
    "gpt-2 phi-2 jina-es jina-de jina-v2-es jina-v2-de jina-v1-en jina-v2-code roberta-bpe gigachat a.x-4.0 mellum "
    "modern-bert exaone4 mpt olmo jais trillion granite-docling": (_GPT2,),
    "starcoder refact command-r smollm codeshell exaone minerva-7b mellum2": (_DIGIT, _GPT2),
    f"{_LLAMA3} dbrx smaug-bpe chatglm-bpe glm4 glm5": (_by_words(_THREE_DIGITS),),
    "qwen2 deepseek-r1-qwen kormo f2llmv2 megrez stablelm2 hunyuan solar-open grok-2": (_by_words(_DIGIT),),
    "qwen35": (rf"{_SUFFIXES}|{_LEAD}[\p{{L}}\p{{M}}]+|\p{{N}}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|{_SPACES}",),
    "tekken pixtral": (_by_case(_DIGIT),),
    "gpt-4o llama4 kanana2 minimax-m2": (_by_case(_THREE_DIGITS, f"{_SUFFIXES}?"),),
    "deepseek-coder": (r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+", _DIGIT),
    "deepseek-v3 hunyuan-dense joyai-llm": (
        _THREE_DIGITS,
        _CJK,
        rf"[!-/:-@\[-`{{-~][A-Za-z]+|[^\r\n\p{{L}}\p{{P}}\p{{S}}]?[\p{{L}}\p{{M}}]+"
        rf"| ?[\p{{P}}\p{{S}}]+[\r\n]*|{_SPACES}",
    ),
}
PATTERNS = {name: patterns for names, patterns in _PATTERNS.items() for name in names.split()}
# With these, a text starts with the start token unless a key says otherwise.
STARTING_WITH_BOS = frozenset({*_LLAMA3.split(), "tekken", "pixtral", "chameleon"})
# With these, a word that is a token is not merged from its bytes.
TAKING_WHOLE_WORDS = frozenset({*_LLAMA3.split(), "tekken", "pixtral", "glm4", "glm5"})
