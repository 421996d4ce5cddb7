"""This package reads the CI system's event, and finds the commit to compare with."""
