#!/usr/bin/env bash
# Outputs the `path` of a suitable Python that the runner has, or else the `version` for setup-python to get.
set -euo pipefail

wanted="${INPUT_PYTHON:-}"
# YAML reads a 3.10 without quotes as 3.1.
[[ "$wanted" != 3.1 ]] || wanted=3.10
default=3.12

# Ends the script if this Python is suitable.
take() {
  local path
  if path="$("$1" -I -X utf8 "$GITHUB_ACTION_PATH/scripts/action/probe_python.py" "$2" 2>&1 </dev/null)"; then
    path="${path##*$'\n'}"
    echo "Using $path"
    echo "path=$path" >>"$GITHUB_OUTPUT"
    exit 0
  fi
  path="${path%%$'\n'*}"
  echo "Passing over $1: ${path:-it does not run}"
}

# Tries each program on the PATH that has one of these names.
search() {
  local version="$1" name program
  shift
  for name in "$@"; do
    while IFS= read -r program; do
      take "$program" "$version"
    done < <(type -ap -- "$name")
  done
}

if [[ "$wanted" == *[/\\]* ]]; then
  cd -- "${INPUT_WORKING_DIRECTORY:-.}" 2>/dev/null || true
  take "$wanted" any
  exit 0
fi

# A version manager's shim obeys files in the current folder, which a pull request controls.
cd "$RUNNER_TEMP"
if [[ -z "$wanted" ]]; then
  # Runtimes come late to the newest Python, so it is the last choice.
  search pinned "python$default" python3.13 python3.11 python3.10 python3 python python3.14
  echo "version=$default" >>"$GITHUB_OUTPUT"
elif [[ "$wanted" =~ ^(3\.[1-9][0-9])(\.[0-9]+)?$ ]]; then
  search "$wanted" "python${BASH_REMATCH[1]}" python3 python
  echo "version=$wanted" >>"$GITHUB_OUTPUT"
else
  search any "$wanted"
fi
