"""The CI system: its event, the commit to compare with, and the pull request's comment."""
