# Comments on pull requests from forks, whose own runs cannot write. It only runs from the default branch.
# It has a token that can write, so it must never check out or run anything of the pull request's.
name: Models comment

on: # zizmor: ignore[dangerous-triggers] the artifact is read as data, and nothing is checked out
  workflow_run:
    workflows: [Models]
    types: [completed]

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

jobs:
  comment:
    name: comment
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      github.event.workflow_run.head_repository.full_name != github.repository &&
      contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion)
    runs-on: ubuntu-latest
    permissions:
      actions: read # for the other run's artifact
      pull-requests: write # for the comment
    steps:
      - uses: actions/download-artifact@v8
        with:
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
          pattern: modelgate-json-*
          path: ${{ runner.temp }}/reports
      - uses: OWNER/modelgate@main
        with:
          reports: ${{ runner.temp }}/reports
