#!/usr/bin/env bash
# Runs one of the Action's scripts, with VENV_PYTHON once there is one.
set -euo pipefail

# setup-python was told to leave the job's environment alone. On some runners its Python then cannot find libpython.
if [[ "$OSTYPE" == linux* ]]; then
  LD_LIBRARY_PATH="$(dirname "$PYTHON")/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
  export LD_LIBRARY_PATH
fi
exec "${VENV_PYTHON:-$PYTHON}" -I -X utf8 "$GITHUB_ACTION_PATH/scripts/action/$1"
