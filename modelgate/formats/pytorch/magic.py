"""How the legacy format starts."""

import re

# torch.save's magic number as protocols 0 and 1 spell it, and as the later ones do.
LEGACY_MAGIC = re.compile(rb"L119547037146038801333356L|\x80[\2-\5](\x95.{8})?\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19", re.S)
# The keys of the third pickle, which tell a legacy file whose magic number is damaged.
LEGACY_KEYS = re.compile(rb".{0,60}protocol_version.{0,20}little_endian", re.DOTALL)
