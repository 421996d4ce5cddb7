"""Runs one of the Action's steps. As a folder's main module, it can import its neighbours even under -I."""

import importlib
import sys

importlib.import_module(sys.argv[1]).main()
