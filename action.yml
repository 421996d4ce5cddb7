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
  policy:
    description: A second config, or a pack's name, that is judged beside the repository's own and that it cannot loosen.
    default: ""
  plugins:
    description: Python files with rules of your own, one on each line. They are run.
    default: ""
  base:
    description: The revision to compare with. `auto` takes it from the event, and `none` compares with nothing.
    default: auto
  baseline:
    description: A baseline file to compare with, in place of a revision.
    default: ""
  against:
    description: Another model, folder or URL to compare with, in place of a revision.
    default: ""
  allow-urls:
    description: The prefixes of the URLs that a config may name, one on each line.
    default: ""
  max-download:
    description: The most that the check may download, such as `2 GB`.
    default: ""
  fetch:
    description: Whether to download what the check needs from Git LFS, DVC or a URL.
    default: "true"
  strict:
    description: Whether warnings fail the check.
    default: "false"
  fail-on-loosened:
    description: Whether a change that loosens the config fails the check.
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
  packages:
    description: >-
      More to install, one on each line: extras of modelgate, or requirements as pip takes them. The extras that the
      check needs are installed anyway, unless a line is `none`.
    default: ""
  python:
    description: The Python to use, as a version, a command or a path. The default is a suitable one that the runner has.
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
      id: find
      shell: bash
      env:
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action/find_python.sh"

    - name: Set up a Python
      id: setup
      if: steps.find.outputs.version != ''
      # It has no build for some systems. The next step then says what to do.
      continue-on-error: true
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: ${{ steps.find.outputs.version }}
        update-environment: false

    - name: Install modelgate
      id: install
      shell: bash
      env:
        FOUND_PYTHON: ${{ steps.find.outputs.path }}
        SET_UP_PYTHON: ${{ steps.setup.outputs.python-path }}
        INPUT_PACKAGES: ${{ inputs.packages }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_AGAINST: ${{ inputs.against }}
        INPUT_ALLOW_URLS: ${{ inputs.allow-urls }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action/python.sh" install

    - name: Check the models
      id: check
      shell: bash
      env:
        FOUND_PYTHON: ${{ steps.find.outputs.path }}
        SET_UP_PYTHON: ${{ steps.setup.outputs.python-path }}
        VENV_PYTHON: ${{ steps.install.outputs.python }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_PLUGINS: ${{ inputs.plugins }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_AGAINST: ${{ inputs.against }}
        INPUT_ALLOW_URLS: ${{ inputs.allow-urls }}
        INPUT_MAX_DOWNLOAD: ${{ inputs.max-download }}
        INPUT_FETCH: ${{ inputs.fetch }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_FAIL_ON_LOOSENED: ${{ inputs.fail-on-loosened }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_KEY: ${{ inputs.key }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_UPLOAD_JSON: ${{ inputs.upload-json }}
        INPUT_UPLOAD_HTML: ${{ inputs.upload-html }}
        INPUT_REPORTS: ${{ inputs.reports }}
        INPUT_PACKAGES: ${{ inputs.packages }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action/python.sh" check

    - name: Comment on the pull request
      if: steps.check.outputs.comment == 'true'
      shell: bash
      env:
        FOUND_PYTHON: ${{ steps.find.outputs.path }}
        SET_UP_PYTHON: ${{ steps.setup.outputs.python-path }}
        VENV_PYTHON: ${{ steps.install.outputs.python }}
        GITHUB_TOKEN: ${{ inputs.token }}
        REPORT: ${{ steps.check.outputs.json }}
        KEY: ${{ steps.check.outputs.key }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action/python.sh" comment

    - name: Upload the JSON report
      id: json
      if: steps.check.outputs.upload-json == 'true'
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: modelgate-json-${{ steps.check.outputs.artifact }}
        path: ${{ steps.check.outputs.json }}
        overwrite: true

    - name: Upload the HTML report
      id: html
      if: steps.check.outputs.html != ''
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: modelgate-html-${{ steps.check.outputs.artifact }}
        path: ${{ steps.check.outputs.html }}
        overwrite: true

    - name: Warn of a failed upload
      if: steps.json.outcome == 'failure' || steps.html.outcome == 'failure'
      shell: bash
      run: >-
        echo "::warning title=modelgate::A report could not be uploaded, so later jobs will lack it.
        The log has the cause, such as a full storage quota. The verdict stands."

    - name: Pass or fail
      shell: bash
      env:
        EXIT_CODE: ${{ steps.check.outputs.exit-code }}
      run: exit "${EXIT_CODE:-2}"
