"""Files at URLs, read by range through fsspec. A local run imports none of this."""
