"""Text to gaps, numbers and levels. Each function works on a whole Arrow array."""

import unicodedata
from collections.abc import Collection, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hingefit.cli.tables.cells import blanked, characters, flags, matching

SHEET_ERRORS = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
DASHES = {"-", "--", "---", "–", "—"}
GAPS = frozenset(
    {"", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "#NA", "<NA>", "NaN", "nan", "NAN", "NaT", "?", "."}
    | {"NULL", "null", "Null", "(null)", r"\N", *SHEET_ERRORS, *DASHES}
)
# Among numbers or dates these can only be gaps. Among words they may be levels.
GAP_WORDS = r"(?i)^(none|nil|missing|-?nan|na|n/a|null|\.\.+)$"

# Digits with a decimal point or a decimal comma. Groups are of three, or of two and then three as in India.
POINT = r"^-?((\d+|[1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"
COMMA = r"^-?((\d+|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?|,\d+)([eE][-+]?\d+)?$"
INFINITY = r"(?i)^-?(inf|infinity)$"
SIGN = r"(?:US|R|A|C|NZ|HK)?\p{Sc}|%|\b(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR)\b"
PROBE = 32  # cells tried first, because Arrow's cast is slow to fail on a long array

Rewrite = tuple[bytes, str, str]  # bytes of which a match needs one, the pattern, and what replaces it
SIGN_BYTES = b"$%DFPRY" + bytes(range(0xC2, 0xF1))  # the codes' last letters, and whatever is not ASCII
TO_BARE: list[Rewrite] = [
    (b"-", rf"^(?:{SIGN}) *-$|^- *\p{{Sc}}$", "0"),  # in a sheet's accounting format
    (SIGN_BYTES, rf"^([-+−–(]?) *(?:{SIGN}) *", r"\1"),
    (SIGN_BYTES, rf" *(?:{SIGN})(\)?)$", r"\1"),
    (b"\xe2", "[−–]", "-"),
    (b"\xe2", "’", "'"),
    (b"(", r"^\(([^-]+)\)$", r"-\1"),
    (b"-", r"^([^-]+)-$", r"-\1"),
    (b"+", r"^\+", ""),
]
TO_LEVEL: list[Rewrite] = [
    (b"\xa0\xaf", "[\u00a0\u202f]", " "),
    (b"uU", "(?i)^true$", "True"),
    (b"fF", "(?i)^false$", "False"),
    (b".", r"^(-?\d+)\.0$", r"\1"),
]


def try_cast(text: pa.Array, to: pa.DataType) -> pa.Array | None:
    """The cells as another type, if every one is in that type's plain spelling."""
    try:
        text[:PROBE].cast(to)
        return text.cast(to)
    except pa.ArrowInvalid:
        return None


def normalised(text: pa.Array, form: str) -> pa.Array:
    """The cells in one of Unicode's normal forms."""
    if characters(text).isascii():
        return text
    encoded = text.dictionary_encode()
    distinct = [unicodedata.normalize(form, value) for value in encoded.dictionary.to_pylist()]  # type: ignore[arg-type]
    return pa.array(distinct, pa.string()).take(encoded.indices)


def trimmed(text: pa.Array, gaps: Collection[str]) -> pa.Array:
    """The cells without padding, and null where they spell a gap."""
    text = pc.utf8_trim(text, " \t\r\n\0\u00a0\u202f\u3000\u200b\ufeff")
    return blanked(text, flags(pc.is_in(text, pa.array(gaps, pa.string()))))


def rewritten(text: pa.Array, rewrites: Iterable[Rewrite]) -> pa.Array:
    """The cells after each rewrite in turn. Searching for a byte is far quicker than trying a pattern on each cell."""
    written = characters(text)
    for needed, pattern, replacement in rewrites:
        if any(byte in written for byte in needed) and (found := matching(text, pattern)).any():
            changed = pc.replace_substring_regex(text.filter(found), pattern, replacement)
            text = pc.replace_with_mask(text, pa.array(found), changed)
            written = characters(text)
    return text


def bare(text: pa.Array) -> pa.Array:
    """Numbers without currency or percent signs, and with any way of writing a minus as a leading hyphen."""
    return rewritten(normalised(text, "NFKC"), TO_BARE)


def plain_numbers(text: pa.Array, decimal: str) -> pa.Array | None:
    """The cells as float64, if they are bare digits with this decimal mark and no other."""
    if decimal == ",":
        if b"." in characters(text):
            return None
        text = pc.replace_substring(text, ",", ".")
    return try_cast(text, pa.float64())


def to_numbers(text: pa.Array, decimal: str) -> pa.Array:
    """Trimmed cells as float64, null where a cell is no number under this decimal mark."""
    if (numbers := plain_numbers(text, decimal)) is not None:
        return numbers
    digits = bare(text)
    digits = blanked(digits, ~matching(digits, f"{POINT if decimal == '.' else COMMA}|{INFINITY}"))
    for separator in {",", ".", " ", "'"} - {decimal}:
        if separator.encode() in characters(digits):
            digits = pc.replace_substring(digits, separator, "")
    return plain_numbers(digits, decimal)


def without(numbers: pa.Array, codes: Collection[float]) -> pa.Array:
    """The numbers with null for NaN and for the codes of a gap."""
    values = numbers.to_numpy(zero_copy_only=False)
    gaps = np.isnan(values) | np.isin(values, list(codes)) if codes else np.isnan(values)
    return pa.array(values, mask=gaps) if gaps.sum() > numbers.null_count else numbers


def to_levels(text: pa.Array) -> pa.Array:
    """Trimmed cells as levels. Programs differ in how they save accents, spaces, truth values and whole numbers."""
    return rewritten(normalised(text, "NFC"), TO_LEVEL)
