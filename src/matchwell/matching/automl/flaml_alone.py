"""FLAML, imported without Spark: where it finds pyspark, it starts a session on the network."""

import sys

_pyspark = sys.modules.get("pyspark")
sys.modules["pyspark"] = None  # type: ignore[assignment]
try:
    from flaml import AutoML, tune
    from flaml.automl.model import BaseEstimator, LGBMEstimator
finally:
    del sys.modules["pyspark"]
    if _pyspark:
        sys.modules["pyspark"] = _pyspark

__all__ = ["AutoML", "BaseEstimator", "LGBMEstimator", "tune"]
