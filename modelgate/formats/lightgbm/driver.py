"""The driver that runs a booster in LightGBM."""

from collections.abc import Sequence

import lightgbm

from modelgate.analysis.run.arrays import Array
from modelgate.analysis.run.job import Job


class Driver:
    version = lightgbm.__version__
    errors = (ValueError, TypeError, lightgbm.basic.LightGBMError)

    def load(self, job: Job) -> None:
        self._booster = lightgbm.Booster(model_file=job.path)

    def run(self, feed: Sequence[Array]) -> list[Array]:
        # One row at a time is no work for a second thread.
        return [self._booster.predict(feed[0], num_threads=1)]
