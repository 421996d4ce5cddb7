"""How the legacy format starts."""

# torch.save's magic number as protocols 0 and 1 spell it, and as the later ones do.
LEGACY_MAGIC = rb"(?s)L119547037146038801333356L|\x80[\2-\5](\x95.{8})?\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19"
# The keys of the third pickle, which tell a legacy file whose magic number is damaged.
LEGACY_KEYS = rb"(?s).{0,60}protocol_version.{0,20}little_endian"
