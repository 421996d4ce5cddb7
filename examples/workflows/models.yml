# Checks the models on every pull request, in the merge queue and on main.
name: Models

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions: {}

# Two runs for one pull request could each post a comment, or finish out of order.
concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  modelgate:
    name: modelgate
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write # for the comment
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: OWNER/modelgate@main
        with:
          upload-json: true # only fork-comment.yml needs it
