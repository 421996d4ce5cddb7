"""The linter and budget gate for machine learning model files.

`inspect`, `check`, `diff` and `ModelgateError` are the public API, and `modelgate.plugin` is that for your own rules.
Every other module in this package is private.
"""

from modelgate.api import check, diff, inspect
from modelgate.core.errors import ModelgateError
from modelgate.core.version import VERSION

__all__ = ["ModelgateError", "check", "diff", "inspect"]
__version__ = VERSION
