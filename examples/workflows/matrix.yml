# Each job builds one model and checks it against a committed baseline. A last job merges the reports into one comment.
name: Built models

on:
  pull_request:

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  check:
    name: check ${{ matrix.model }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        model: [encoder, decoder]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Build the model
        env:
          MODEL: ${{ matrix.model }}
        run: make "export/$MODEL.onnx"
      - uses: OWNER/modelgate@main
        with:
          paths: export/${{ matrix.model }}.onnx
          baseline: baselines/${{ matrix.model }}.json
          key: ${{ matrix.model }}
          comment: false
          upload-json: true

  comment:
    name: comment
    needs: check
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write # for the comment
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: modelgate-json-*
          path: ${{ runner.temp }}/reports
      - uses: OWNER/modelgate@main
        with:
          reports: ${{ runner.temp }}/reports
          key: built
