"""The report's statistics as a data scientist would compute them, for `benchmarks.report`.

It leaves out the ICI, whose lowess would take most of its time, and the alert rules' statistics.
"""

import json
import sys

import numpy as np
import pandas as pd
import polars as pl
from scipy import optimize, stats
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict


def statistics(table):
    p, y = table["probability"].to_numpy(), table["label"].to_numpy()
    v, c, rate = p * (1 - p), 1 - 2 * p, y.mean()
    z = (y - p) @ c / np.sqrt(c * c @ v)
    brier = metrics.brier_score_loss(y, p)

    bins = table.groupby(np.searchsorted(np.arange(1, 10) / 10, p))
    weights, means = bins.size() / len(table), bins.mean()
    gaps = means["label"] - means["probability"]

    x = logit(p.clip(1e-6, 1 - 1e-6))
    logistic = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-6)
    held_out = cross_val_predict(logistic, x[:, None], y, cv=2, method="predict_proba")[:, 1]
    logistic.fit(x[:, None], y)
    isotonic = np.mean((IsotonicRegression().fit_transform(p, y) - y) ** 2)
    return {
        "spiegelhalter_z": z,
        "spiegelhalter_p_value": 2 * stats.norm.sf(abs(z)),
        "observed_expected_ratio": rate / p.mean(),
        "brier_score": brier,
        "log_loss": metrics.log_loss(y, p),
        "reliability": weights @ gaps**2,
        "resolution": weights @ (means["label"] - rate) ** 2,
        "ece": weights @ gaps.abs(),
        "intercept": optimize.newton(lambda a: np.mean(y - expit(a + x)), 0.0, x1=0.1),
        "slope": logistic.coef_[0, 0],
        "slope_intercept": logistic.intercept_[0],
        "recalibrated_brier_score": np.mean((held_out - y) ** 2),
        "corp_miscalibration": brier - isotonic,
        "roc_auc": metrics.roc_auc_score(y, p),
        "pr_auc": metrics.average_precision_score(y, p),
        "tjur_d": p[y == 1].mean() - p[y == 0].mean(),
    }


if __name__ == "__main__":
    # Polars reads the file, which spares a dependency on PyArrow.
    columns = pl.read_parquet(sys.argv[1], columns=["probability", "label"])
    print(json.dumps(statistics(pd.DataFrame({one.name: one.to_numpy() for one in columns}))))
