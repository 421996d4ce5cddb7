"""This package posts and updates one comment on a pull request or a merge request, through GitHub's or GitLab's API."""
