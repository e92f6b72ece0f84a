"""Text to dates. A time with a zone becomes UTC; one without is taken as it stands."""

import re
from datetime import UTC, datetime
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from hingefit.cli.tables.cells import blanked, flags, matching, present
from hingefit.cli.tables.names import quoted
from hingefit.cli.tables.values import Rewrite, normalised, rewritten, try_cast
from hingefit.errors import InputError

TIMESTAMP = pa.timestamp("us")
ORDERS = ("ymd", "dmy", "mdy")
MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(MONTHS.split(), 1) for length in (3, 4, None)}
CENTURY_PIVOT = 69  # as in POSIX, the year 68 is 2068 and 69 is 1969

WEEKDAYS = "mon|tue|wed|thu|fri|sat|sun"
DATE_NAME = re.compile(r"(?i)dat(e|um)|fecha|day|time|when|month|(^|[ _])(at|on)$")  # of a column

DATE = (
    rf"^(?:(?:{WEEKDAYS})[a-z]*,? )?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/. ]+"
    r"(?P<second>\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(?P<third>\d{1,4})"
    r"(?:[t, ]+(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))? ?(?P<half>am|pm)?"
    r" ?(?:z|utc|gmt)?(?:(?P<zone_sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
TO_DATE: list[Rewrite] = [
    (b"-/", r"^(\d{4})[-/](\d\d)$", r"\1-\2-01"),  # a month stands for its first day
    (b"-/., ", r"^(\d\d?[-/]|[a-z]{3,9}[-/., ]+)(\d{4})$", r"\2-\1-01"),
    (b"12", r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3"),
    (b"aceou", r"^(\d\d?)([a-z]{3})(\d\d(?:\d\d)?)$", r"\1-\2-\3"),  # 05jan2024, of SAS and Stata
    (b"m", r"([ap])\.m\.", r"\1m"),
]


def order_of(date_format: str) -> str:
    """The order of year, month and day in a value of --date-format."""
    if date_format in ORDERS:
        return date_format
    try:
        if "%" not in date_format:
            raise ValueError
        datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(date_format), date_format)
    except Exception as error:  # a repeated directive is an error of `re`
        raise InputError(
            f"--date-format takes dmy, mdy, ymd or a pattern like %d/%m/%Y, not {quoted(date_format)}."
        ) from error
    letters = date_format.lower().replace("%b", "%m")
    order = "".join(sorted("ymd", key=lambda letter: letters.find(f"%{letter}")))
    return order if order in ORDERS else "ymd"


def iso_dates(text: pa.Array) -> pa.Array | None:
    """The cells as timestamps, if all are in ISO 8601."""
    for to in (TIMESTAMP, pa.timestamp("us", "UTC")):
        if (dates := try_cast(text, to)) is not None:
            return dates.cast(TIMESTAMP)
    return None


def readings(text: pa.Array, pattern: str | None = None) -> dict[str, pa.Array]:
    """Trimmed cells as timestamps under each order and under the user's pattern, null where they do not fit."""
    if (dates := iso_dates(text)) is not None:
        found = dict.fromkeys(ORDERS, dates)
    else:
        lower = rewritten(pc.ascii_lower(normalised(text, "NFKC")), TO_DATE)
        found = _assemble(pc.extract_regex(blanked(lower, ~matching(lower, DATE)), DATE))  # matching is the quicker
    if pattern:
        found[pattern] = pa.array([_by_pattern(value, pattern) for value in text.to_pylist()], TIMESTAMP)
    return found


def _by_pattern(value: str | None, pattern: str) -> datetime | None:
    try:
        moment = datetime.strptime(value or "", pattern)
    except ValueError:
        return None
    # strptime would also read the number 20117 as %Y%m%d.
    return None if value and value.isdigit() and moment.strftime(pattern) != value else moment


def _assemble(parts: pa.StructArray) -> dict[str, pa.Array]:
    """Timestamps from the groups of DATE. A year of four digits in front reads the same under every order."""
    matched = present(parts)
    if not matched.any():
        return dict.fromkeys(ORDERS, pa.nulls(len(parts), TIMESTAMP))

    def number(name: str) -> npt.NDArray[Any]:
        digits = pc.if_else(pc.ascii_is_alpha(parts.field(name)), "", parts.field(name))
        return np.asarray(pc.ascii_lpad(digits, 1, "0").cast(pa.float64()).fill_null(0))

    def says(name: str, value: str) -> npt.NDArray[np.bool_]:
        return flags(pc.equal(parts.field(name), value))

    hour, twelve = number("hour"), ~says("half", "")
    matched &= hour <= np.where(twelve, 12, 23)
    hour = np.where(twelve, hour % 12 + 12 * says("half", "pm"), hour)
    zone = np.where(says("zone_sign", "-"), -1, 1) * (60 * number("zone_hour") + number("zone_minute"))
    time = np.rint(1e6 * (60 * (60 * hour + number("minute") - zone) + number("seconds"))).astype("timedelta64[us]")

    fields = ("first", "second", "third")
    values = [number(name).astype(np.int64) for name in fields]
    widths = [np.asarray(pc.binary_length(parts.field(name)).fill_null(0)) for name in fields]
    names, numbers = pa.array(MONTH_NUMBERS), pa.array(MONTH_NUMBERS.values())
    named = [np.asarray(numbers.take(pc.index_in(parts.field(name), names)).fill_null(0)) for name in fields]

    def under(order: str) -> pa.Array:
        y, m, d = map(order.index, "ymd")
        year = values[y] + (widths[y] == 2) * np.where(values[y] < CENTURY_PIVOT, 2000, 1900)
        month, day = values[m] + named[m], values[d]
        start = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
        date = start.astype("datetime64[D]") + (day - 1)
        valid = matched & np.isin(widths[y], (2, 4)) & (year > 0) & (month >= 1) & (month <= 12)
        return pa.array(date + time, TIMESTAMP, mask=~(valid & (date.astype("datetime64[M]") == start)))

    year_first = under("ymd")
    return {order: pc.if_else((widths[0] == 4) & (values[0] > 0), year_first, under(order)) for order in ORDERS}
