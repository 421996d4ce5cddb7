- id: modelgate
  name: modelgate
  description: Check the machine learning models that a commit touches against their budgets and the lint rules.
  entry: modelgate hook
  language: python
  # A commit that only deletes a shard passes no file names, and must still be checked.
  always_run: true
  # All the files of a model must reach one process.
  require_serial: true
  # The default leaves out symbolic links.
  types: []
  # Git runs a hook of its own for a merge without conflicts.
  stages: [pre-commit, pre-merge-commit]
  # Warnings come from a hook that passes.
  verbose: true
  minimum_pre_commit_version: 3.2.0
