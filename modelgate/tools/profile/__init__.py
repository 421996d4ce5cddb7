"""Where parameters, compute, time and memory go: a model and its traces as rows."""
