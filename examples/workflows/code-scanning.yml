# Also shows the findings under the repository's Security tab.
name: Model scanning

on:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}

jobs:
  modelgate:
    name: modelgate
    runs-on: ubuntu-latest
    permissions:
      contents: read
      actions: read # the upload needs it in a private repository
      security-events: write # for the upload
    steps:
      - uses: actions/checkout@v7
        with:
          lfs: true
          persist-credentials: false
      - uses: OWNER/modelgate@main
        id: modelgate
        with:
          base: none # every model, not only those that changed
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && steps.modelgate.outputs.sarif }}
        with:
          sarif_file: ${{ steps.modelgate.outputs.sarif }}
          category: modelgate
