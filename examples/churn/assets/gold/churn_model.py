from pathlib import Path

import numpy as np
import polars as pl
from lochan import asset, output_dir
from regression import design, fit


@asset(inputs={"features": "silver.member_features"}, output="artifact", keep_versions=5)
def churn_model(features: pl.DataFrame) -> Path:
    """The weights of a model that tells who is likely to leave."""
    path = output_dir() / "weights.npy"
    np.save(path, fit(design(features), features["has_left"].to_numpy()))
    return path
