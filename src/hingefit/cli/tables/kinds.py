"""Deciding from a survey what a column is and how to read it, or why that cannot be told."""

import re
import shlex
from collections.abc import Iterable

import pyarrow.compute as pc

from hingefit.cli.tables import dates, values
from hingefit.cli.tables.cells import matching
from hingefit.cli.tables.names import quoted
from hingefit.cli.tables.survey import WITH_UNIT, Survey
from hingefit.data.column import Kind
from hingefit.data.vector import MAX_LEVELS
from hingefit.errors import InputError
from hingefit.wording import counted

FEW = 20  # distinct values that are plausibly levels whatever they look like
MOST_UNITS = 4  # in one column, as in mg, g, kg and t
IDENTIFIER = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid)|id[ _.].*|index|row|rownames|unnamed: 0|__index_level_0__)|.*[a-z]I[dD]"
)


def kind_of(name: str, survey: Survey) -> Kind:
    """What most of the cells are. The rest are checked when the column is read."""
    counts, filled = survey.counts, survey.counts["filled"]
    if max((counts[reading] for reading in (*dates.ORDERS, *survey.spans)), default=0) > filled / 2:
        return "date"
    if _has_units(survey):
        raise InputError(
            f"Column {quoted(name)} has a unit beside its numbers, as in {survey.examples['unit']}. "
            f"Remove the units, or pass --categorical or --drop {quoted(name)}."
        )
    marked = any(counts[mark] for mark in ("point", "comma", "point?", "comma?"))
    if not counts["word"]:
        return "category" if (counts["code"] and not marked) or not filled else "number"
    if not counts["number"]:
        return "category"
    numbers = matching(values.bare(survey.levels), f"{values.POINT}|{values.COMMA}").sum()
    words = len(survey.levels) - numbers
    if counts["number"] <= filled / 2:
        return "number" if numbers > max(FEW, 5 * words) else "category"
    scale = len(survey.levels) <= FEW / 2 and counts["word"] >= max(10, filled / 10)  # 2, 3, 4, 5+
    codes = words > FEW and counts["word"] >= filled / 10  # 113803, PC 17599
    return "category" if (scale or codes) and not marked else "number"


def _has_units(survey: Survey) -> bool:
    """Whether a column holds amounts such as 1.5 kg, and not levels such as 1.5Fin and 2Story, or seats such as 12F."""
    if survey.counts["unit"] <= 0.9 * survey.counts["filled"]:
        return False
    amounts = survey.levels.filter(matching(survey.levels, WITH_UNIT))
    units = len(pc.ascii_ltrim(amounts, "-0123456789., ").unique())
    if len(amounts) > FEW:
        return units <= MOST_UNITS
    return units == 1 and bool(matching(amounts, r"\d[.,]\d").any())


def reason_to_leave_out(name: str, survey: Survey, unnamed: bool) -> str | None:
    """Why a column is no predictor, unless the user asks for it."""
    filled, distinct = survey.counts["filled"], len(survey.levels)
    if survey.counts["other"]:
        return "not numbers, text or dates"
    if not filled:
        return "empty"
    varied = distinct > min(MAX_LEVELS, max(FEW, filled / 2)) or distinct >= filled > 2
    if varied and IDENTIFIER.fullmatch(name) and not _has_fractions(survey):
        return "an identifier"
    if (kind := kind_of(name, survey)) == "date":
        return None
    if unnamed and (varied or kind == "number"):
        return "row names"
    if kind == "category" and varied:
        words = pc.mean(pc.count_substring(survey.levels, " ")).as_py()
        return "free text" if words > 4 else "an identifier"
    return None


def _has_fractions(survey: Survey) -> bool:
    """Whether a column has decimals other than 7.0, or 7.250 as thousands may be written."""
    return bool((matching(survey.levels, r"^-?\d*[.,]\d+$") & ~matching(survey.levels, r"[.,](0+|\d{3})$")).any())


def check_levels(name: str, survey: Survey) -> None:
    """Refuse a category that is too large."""
    if len(survey.levels) > MAX_LEVELS:
        raise InputError(f"Column {quoted(name)} has more than the limit of {MAX_LEVELS:,} levels. Leave it out.")


def check_all(name: str, survey: Survey, stray: str, adjective: str, cure: str = "") -> None:
    """Refuse a column of numbers or dates that holds a cell of the class `stray`."""
    if example := survey.examples.get(stray):
        others = survey.counts[stray] - 1
        more = f" and {counted(others, 'other cell')}" if others else ""
        raise InputError(
            f"Column {quoted(name)} should hold {adjective}, but has {example}{more}. Fix it, or pass "
            f"--na={shlex.quote(example.value[:80])} if it is a gap. "
            f"In a fit, --categorical {quoted(name)} makes it a category. {cure}".strip()
        )


def decimal_mark(name: str, survey: Survey, surveys: Iterable[Survey], given: str | None, sep: str | None) -> str:
    """The decimal mark of a column of numbers, from its own cells or else from the file's other columns."""
    if survey.counts["word"] and not survey.counts["number"]:
        raise InputError(
            f"Column {quoted(name)} must hold numbers, and has none: it starts with {survey.examples['word']}."
        )
    check_all(name, survey, "word", "numbers")
    seen = survey.examples
    if len(survey.signs) > 1 or ("%" in survey.signs and "fraction" in seen):
        first, second, *_ = [*survey.signs.values(), seen.get("fraction")]
        raise InputError(f"Column {quoted(name)} mixes units: {first} and {second}. Write them all one way.")
    if given:
        check_all(name, survey, "comma" if given == "." else "point", f"numbers with --decimal {quoted(given)}")
        return given
    if "point" in seen and "comma" in seen:
        raise InputError(
            f"Column {quoted(name)} mixes decimal points and commas: {seen['point']} and {seen['comma']}. "
            "Write them all one way."
        )
    if "point" in seen or not seen.keys() & {"comma", "point?", "comma?"}:
        return "."
    if "comma" in seen and ("grouped" in seen or "point?" not in seen):
        return ","
    numeric = [other for other in surveys if other.counts["number"] > other.counts["word"]]
    points, commas = (any(other.counts[mark] for other in numeric) for mark in ("point", "comma"))
    if "point?" in seen and commas:
        doubt = f"{seen['point?']}, in a file with decimal commas"
    elif "point?" in seen and "comma?" in seen:
        doubt = f"{seen['point?']} and {seen['comma?']}"
    elif "point?" in seen or (not commas and (points or sep == ",")):
        return "."
    elif commas and not points:
        return ","
    else:
        doubt = str(seen["comma?"])
    raise InputError(
        f"Column {quoted(name)} has {doubt}. The mark could be a decimal mark or a thousands separator. "
        "Pass --decimal . or --decimal , to say which is the decimal mark."
    )


def date_reading(name: str, survey: Survey, surveys: Iterable[Survey], given: str | None) -> str:
    """The order, or the user's pattern, that reads every date of a column."""
    counts = survey.counts
    if given and counts[given] == counts["filled"]:
        return given
    if given and any(counts[order] for order in dates.ORDERS):
        given = dates.order_of(given)
    best = given or max(dates.ORDERS, key=counts.__getitem__)
    check_all(name, survey, f"not {best}", "dates", "For another way of writing dates, pass --date-format.")
    if given or not counts["filled"]:
        return best

    orders = [order for order in dates.ORDERS if counts[order] == counts["filled"]]
    if "ymd" in orders and len(orders) > 1 and len({survey.spans.get(order) for order in orders}) > 1:
        # 31/01/24 is also 24 January 2031. Take that seriously only if the dates lie closer together so.
        lengths = {order: survey.spans[order][1] - survey.spans[order][0] for order in orders}
        if min(lengths, key=lengths.__getitem__) == "ymd" and lengths["ymd"] < max(lengths.values()):
            raise InputError(
                f"Column {quoted(name)} has dates such as {survey.examples['ymd']}, where the year could be first or "
                "last. Pass --date-format ymd, dmy or mdy."
            )
        orders.remove("ymd")
    if not (counts["day or month"] and len(orders) > 1):
        return orders[0]
    elsewhere = {order for other in surveys for order, rival in (orders, orders[::-1]) if _only(other, order, rival)}
    if len(elsewhere) == 1:
        return elsewhere.pop()
    raise InputError(
        f"Column {quoted(name)} has dates such as {survey.examples['day or month']}, where the day could be first or "
        "second. Pass --date-format dmy for day first, or --date-format mdy for month first."
    )


def _only(survey: Survey, order: str, rival: str) -> bool:
    """Whether a column is all dates, in digits, in one order and not in the other."""
    fits = survey.counts[order] == survey.counts["filled"] > survey.counts[rival]
    return fits and not re.search("[A-Za-z]{3}", survey.examples[order].value)
