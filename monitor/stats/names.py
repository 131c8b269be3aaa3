"""The public names of the statistics. This module imports nothing, so config can read it."""

QUESTIONS: dict[str, dict[str, str]] = {
    "What was measured?": {
        "samples": "Labelled predictions.",
        "positives": "Predictions whose label is 1.",
        "base_rate": "Share of labels that are 1.",
        "mean_prediction": "Mean predicted probability.",
        "probability_min": "Least predicted probability.",
        "probability_max": "Greatest predicted probability.",
        "share_near_half": "Share of predictions from 0.45 to 0.55, which Z barely sees.",
    },
    "Is there evidence of miscalibration?": {
        "spiegelhalter_z": "Spiegelhalter's Z. Its sign is not over- or under-prediction.",
        "abs_z": "Size of Spiegelhalter's Z.",
        "spiegelhalter_p_value": "Two-sided p-value of Z, taking rows as independent.",
        "observed_error": "Sum of squared errors.",
        "expected_error": "Sum of squared errors expected if the probabilities are true.",
        "error_variance": "Variance of that sum if the probabilities are true.",
        "design_effect": "Factor by which clusters inflate the variance of Z.",
        "cluster_z": "Z, allowing for clusters.",
        "cluster_p_value": "Two-sided p-value of Z, allowing for clusters.",
        "shift_z": "Test for a shift in log-odds. Above 0, predictions are too low.",
        "shift_p_value": "Two-sided p-value of the test for a shift.",
        "detectable_shift": "Log-odds shift that these rows would reveal with 80% power.",
        "certain_misses": "Predictions of exactly 0 or 1 that were wrong.",
    },
    "Which way is it off, and how far?": {
        "observed_expected_ratio": "Positives observed over positives predicted. Ideally 1.",
        "intercept": "Log-odds to add to every prediction. Ideally 0.",
        "slope": "Calibration slope. Below 1, predictions are too extreme.",
        "slope_intercept": "Intercept that goes with the calibration slope.",
        "ece": "Expected calibration error: mean size of the gap over the bins.",
        "ici": "Integrated calibration index: mean distance from a smooth curve.",
    },
    "How good are the probabilities overall?": {
        "brier_score": "Mean squared error. Lower is better.",
        "brier_skill": "Gain in Brier score over always predicting the base rate, as a share.",
        "log_loss": "Mean negative log-likelihood. Lower is better.",
        "recalibrated_brier_score": "Brier score after a recalibration fitted on other rows.",
    },
    "What makes up the Brier score?": {
        "reliability": "Murphy's calibration term. Lower is better.",
        "resolution": "Murphy's term for how far the bins' rates differ. Higher is better.",
        "uncertainty": "Murphy's term for the base rate alone.",
        "within_bin_variance": "Variance of predictions inside the bins.",
        "within_bin_covariance": "Twice the covariance of prediction and label inside the bins.",
        "corp_miscalibration": "Brier score that isotonic recalibration removes in sample (MCB).",
        "corp_discrimination": "Uncertainty less the isotonically recalibrated score (DSC).",
    },
    "Does it tell positives from negatives?": {
        "roc_auc": "Area under the ROC curve.",
        "pr_auc": "Average precision.",
        "tjur_d": "Mean prediction of positives less that of negatives.",
    },
    "What do the default alert rules see?": {
        "guarded_z": "Size of Z, forgiving tiny errors and allowing for skew and clusters.",
        "reliability_gap": "Typical calibration error beyond noise, roughly in log-odds.",
        "reliability_p_value": "P-value of the calibration error over ten groups.",
        "certain_miss_p_value": "Bound on the chance that rounding explains the wrong 0s and 1s.",
    },
}
"""Each statistic's one-line help, under the question that it answers."""

STATISTICS: dict[str, str] = {
    name: text for answers in QUESTIONS.values() for name, text in answers.items()
}

COUNTS = frozenset({"samples", "positives", "certain_misses"})
"""The statistics that are whole numbers."""
