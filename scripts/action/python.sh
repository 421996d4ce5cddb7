#!/usr/bin/env bash
# Runs one of the Action's steps, with VENV_PYTHON once there is one.
set -euo pipefail

export PYTHON="${FOUND_PYTHON:-${SET_UP_PYTHON:-}}"
if [[ -z "$PYTHON" ]]; then
  verdict="modelgate found no Python, so no model was checked."
  remedy="Install Python 3.10 to 3.14 with pip or venv (on Debian, python3-venv), or correct the input \`python\`."
  echo "::error title=modelgate::$verdict $remedy"
  printf '### 🚫 %s\n\n%s\n' "$verdict" "$remedy" >>"$GITHUB_STEP_SUMMARY"
  exit 2
fi

# setup-python was told to leave the job's environment alone. On some runners its Python then cannot find libpython.
if [[ -z "${FOUND_PYTHON:-}" && "$OSTYPE" == linux* ]]; then
  LD_LIBRARY_PATH="$(dirname "$PYTHON")/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
  export LD_LIBRARY_PATH
fi
# -B, because with `uses: ./` these scripts lie in the job's workspace.
exec "${VENV_PYTHON:-$PYTHON}" -I -B -X utf8 "$GITHUB_ACTION_PATH/scripts/action" "$1"
