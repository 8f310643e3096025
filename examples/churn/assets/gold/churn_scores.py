from pathlib import Path

import numpy as np
import polars as pl
from lochan import asset
from regression import design, predict


@asset(inputs={"features": "silver.member_features", "model": "gold.churn_model"}, tests=[{"not_null": "risk"}])
def churn_scores(features: pl.DataFrame, model: Path) -> pl.DataFrame:
    """Each member's risk of leaving, from 0 to 1."""
    return features.select("member_id", "has_left", risk=predict(np.load(model), design(features)))
