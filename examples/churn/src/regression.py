"""A logistic regression, small enough to need only NumPy."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

Numbers = NDArray[np.float64]


def design(features: pl.DataFrame) -> Numbers:
    return features.select(pl.lit(1.0), pl.col("visits") / 10, pl.col("days_away") / 10).to_numpy()


def predict(weights: Numbers, rows: Numbers) -> Numbers:
    return np.asarray(1 / (1 + np.exp(-rows @ weights)))


def fit(rows: Numbers, outcomes: Numbers) -> Numbers:
    weights = np.zeros(rows.shape[1])
    for _ in range(2000):
        weights -= 0.2 * rows.T @ (predict(weights, rows) - outcomes) / len(rows)
    return weights
