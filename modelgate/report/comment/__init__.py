"""The pull request's one comment, through GitHub's API."""
