"""Bytes by range, wherever they are kept: on disk, in a commit, behind a pointer or in an archive."""
