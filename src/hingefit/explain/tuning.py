"""The held-out score that tuning leaves behind, as the summary, the report and the command line give it."""

from typing import NamedTuple

from hingefit.linear.record import Record
from hingefit.model.record import MARSRecord

# On fewer rows than this, the best of many settings wins by luck, and can even beat the training score.
FEWEST_HELD_OUT = 10
CAVEAT = "also used for tuning, so a little optimistic"


class TuningScore(NamedTuple):
    r2: float
    folds: int
    rows: int | None  # that were held out, which a search for a polynomial's degrees does not record


def tuning_score(record: MARSRecord | Record) -> TuningScore | None:
    """None if the model was not tuned, or on too few rows for the score to mean anything."""
    if isinstance(record, Record):
        return TuningScore(record.search.r2[0], record.search.folds, None) if record.search else None
    tuning = record.tuning
    return TuningScore(tuning.r2, tuning.folds, tuning.rows) if tuning and tuning.rows >= FEWEST_HELD_OUT else None
