"""Scores of predictions."""

from typing import Any

import numpy as np

from hingefit.data.column import Floats
from hingefit.data.dataset import encode_target, read_weights, refuse
from hingefit.data.frame import Frame, check_alignment, check_order, read_frame
from hingefit.errors import InputError


def r2_score(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """1 − RSS/TSS, averaged over several targets. NaN where the target is constant, since the TSS is then zero."""
    check_alignment(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight)
    first, second = read_frame(y_true, "y_true", allow_vector=True), read_frame(y_pred, "y_pred", allow_vector=True)
    check_order(second.names, first.names, "y_pred")
    true, predicted = _finite(first, "y_true"), _finite(second, "y_pred")
    if true.shape != predicted.shape:
        raise InputError(f"y_true and y_pred differ in shape: {true.T.shape} and {predicted.T.shape}.")
    w = np.ones(true.shape[1]) if sample_weight is None else read_weights(sample_weight, true.shape[1])
    if not w.any():
        raise InputError("All weights are zero, so no rows are left to score.")
    true, predicted, w = true[:, w > 0], predicted[:, w > 0], w[w > 0] / w.max()
    shifted = true - true[:, :1]  # exactly zero for a constant
    unit = np.abs(shifted).max(axis=1, keepdims=True)
    unit[unit == 0] = np.nan
    deviations: Floats = shifted - (shifted @ w / w.sum())[:, None]
    return float(np.mean(1 - np.square((true - predicted) / unit) @ w / (np.square(deviations / unit) @ w)))


def _finite(frame: Frame, what: str) -> Floats:
    """Of shape (targets, rows)."""
    block = encode_target(frame, [what] * frame.width, ()).block(slice(None))
    if not np.isfinite(block).all():
        refuse(block, slice(0, None), [what], gaps=False)
    return block
