"""This package reads bytes by range, wherever they are: on disk, in a commit, behind a pointer or in an archive."""
