"""The driver that runs a booster in XGBoost."""

from collections.abc import Sequence
from pathlib import Path

import xgboost

from modelgate.analysis.run.arrays import Array
from modelgate.analysis.run.job import Job


class Driver:
    version = xgboost.__version__
    errors = (ValueError, TypeError)

    def load(self, job: Job) -> None:
        # Given a path, XGBoost would go by its suffix. One row at a time is no work for a second thread.
        self._booster = xgboost.Booster(
            {"nthread": 1, "device": "cpu"}, model_file=bytearray(Path(job.path).read_bytes())
        )

    def run(self, feed: Sequence[Array]) -> list[Array]:
        return [self._booster.predict(xgboost.DMatrix(feed[0], nthread=1), validate_features=False)]
