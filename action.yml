name: modelgate
description: Check machine learning models against their budgets, and explain each change in one pull request comment.
branding:
  icon: check-square
  color: green

inputs:
  paths:
    description: Models, or folders to search, one on each line. The default is the working directory.
    default: ""
  config:
    description: One config for all models, in place of the nearest to each.
    default: ""
  base:
    description: The revision to compare with. `auto` takes it from the event, and `none` compares with nothing.
    default: auto
  baseline:
    description: A baseline file to compare with, in place of a revision.
    default: ""
  fetch:
    description: Whether to download the Git LFS objects that the comparison needs.
    default: "true"
  strict:
    description: Whether warnings fail the check.
    default: "false"
  comment:
    description: "Whether to comment on the pull request. It needs `pull-requests: write`."
    default: "true"
  key:
    description: Tells this use's comment and artifacts from another's. The default follows the working directory.
    default: ""
  token:
    description: The token that writes the comment, and fetches the base if the checkout kept no credentials.
    default: ${{ github.token }}
  working-directory:
    description: Where to run. The other paths are relative to it.
    default: .
  upload-json:
    description: Whether to upload the JSON report as an artifact, for a later job or workflow to publish.
    default: "false"
  upload-html:
    description: Whether to upload the HTML report as an artifact.
    default: "false"
  reports:
    description: Saved JSON reports, or folders of them, one on each line. They are published, and nothing is checked.
    default: ""

outputs:
  status:
    description: "`pass`, `fail` (a rule failed) or `error` (could not check)."
    value: ${{ steps.check.outputs.status }}
  json:
    description: The path of the JSON report.
    value: ${{ steps.check.outputs.json }}
  markdown:
    description: The path of the Markdown report.
    value: ${{ steps.check.outputs.markdown }}
  sarif:
    description: The path of the SARIF report.
    value: ${{ steps.check.outputs.sarif }}
  junit:
    description: The path of the JUnit report.
    value: ${{ steps.check.outputs.junit }}
  html:
    description: The path of the HTML report, with `upload-html`.
    value: ${{ steps.check.outputs.html }}

# Python always runs with -I, so that it imports nothing from the workspace, which a pull request controls.
runs:
  using: composite
  steps:
    - name: Find a Python
      id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install modelgate
      id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action/python.sh" install.py

    - name: Check the models
      id: check
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        VENV_PYTHON: ${{ steps.install.outputs.python }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_FETCH: ${{ inputs.fetch }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_KEY: ${{ inputs.key }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_UPLOAD_JSON: ${{ inputs.upload-json }}
        INPUT_UPLOAD_HTML: ${{ inputs.upload-html }}
        INPUT_REPORTS: ${{ inputs.reports }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action/python.sh" check.py

    - name: Comment on the pull request
      if: steps.check.outputs.comment == 'true'
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        VENV_PYTHON: ${{ steps.install.outputs.python }}
        GITHUB_TOKEN: ${{ inputs.token }}
        REPORT: ${{ steps.check.outputs.json }}
        KEY: ${{ steps.check.outputs.key }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action/python.sh" comment.py

    - name: Upload the JSON report
      if: steps.check.outputs.upload-json == 'true'
      uses: actions/upload-artifact@v7
      with:
        name: modelgate-json-${{ steps.check.outputs.artifact }}
        path: ${{ steps.check.outputs.json }}
        overwrite: true

    - name: Upload the HTML report
      if: steps.check.outputs.html != ''
      uses: actions/upload-artifact@v7
      with:
        name: modelgate-html-${{ steps.check.outputs.artifact }}
        path: ${{ steps.check.outputs.html }}
        overwrite: true

    - name: Pass or fail
      shell: bash
      env:
        EXIT_CODE: ${{ steps.check.outputs.exit-code }}
      run: exit "${EXIT_CODE:-2}"
