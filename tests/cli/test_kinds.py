"""What a column's cells mean."""

from datetime import datetime, timedelta

import pytest

from hingefit.cli.tables import delimited, kinds
from hingefit.errors import InputError

SEATS = [f"{row}{seat}" for row in range(1, 6) for seat in "ABCDEF"]


def table(cells, beside="1"):
    return "x;y\n" + "".join(f"{cell};{beside}\n" for cell in cells)


@pytest.fixture(params=["one batch", "a batch a row"], autouse=True)
def _batching(request, monkeypatch):
    if request.param != "one batch":
        monkeypatch.setattr(delimited, "BLOCK", 1)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "2", "1000.4"], [1, 2, 1000.4]),
        (["1", "2,5", "-0,25", "1,5E-3"], [1, 2.5, -0.25, 0.0015]),
        (["4.268", "1.000"], [4.268, 1]),
        (["1,234.5", "1,000", "12,34,567"], [1234.5, 1000, 1234567]),
        (["4.268", "1.234,5"], [4268, 1234.5]),
        (["4.268", "1.234.567"], [4268, 1234567]),
        (["1\u00a0234,5", "1 000"], [1234.5, 1000]),
        (["1'234.5", "2’000"], [1234.5, 2000]),
        (["$1,200.50", "-$3", "($4.25)", "$-5"], [1200.5, -3, -4.25, -5]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["12.5%", "0.5 %", "0"], [12.5, 0.5, 0]),
        (["−3", "4-", "+5", "１２.５", " 7 ", "1e3"], [-3, -4, 5, 12.5, 7, 1000]),
        (["1", "NA", "n/a", "NaN", "null", "None", "-", "?", "#DIV/0!", "missing"], [1] + [None] * 9),
        ([" $1,200.50 ", " $-   ", "$ (4.00)"], [1200.5, 0, -4]),
        (["1,50 €", "-   €", "-"], [1.5, 0, None]),
        (["USD 3", "4 USD"], [3, 4]),
        (["New\u00a0York", "New York"], ["New York"] * 2),
        (["20240131", "20240201"], [20240131, 20240201]),
        (["01", "06"], [1, 6]),
        (["01234", "90210"], ["01234", "90210"]),
        (["None", "Some", "NA", " Some", "-"], ["None", "Some", None, "Some", None]),
        (["+", "-"], ["+", "-"]),
        (["TRUE", "false", "True"], ["True", "False", "True"]),
        (["2", "3", "4", "5more"] * 10, ["2", "3", "4", "5more"] * 10),
        (["1Story", "1.5Fin", "2Story"], ["1Story", "1.5Fin", "2Story"]),
        (SEATS, SEATS),
        (["18.00.00", "19.00.00"], ["18.00.00", "19.00.00"]),
    ],
)
def test_numbers_and_levels(read, cells, expected):
    assert read(table(cells))["x"] == expected


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%y", "%d %b %Y", "%d-%b-%y"),
        *("%B %d, %Y", "%a, %d %b %Y", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M:%S UTC"),
        *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%Y-%m", "%b %Y", "%m/%Y"),
        *("%d%b%Y", "%d\u00a0%b\u00a0%Y", "%m/%d/%Y %I:%M\u202f%p"),
    ],
)
def test_dates_agree_with_strptime(read, pattern):
    cells = [(datetime(2023, 12, 1, 0, 5, 9, 250) + k * timedelta(days=9, hours=6)).strftime(pattern) for k in range(9)]
    assert read(table([*cells, "NA"]))["x"] == [*(datetime.strptime(cell, pattern) for cell in cells), None]


def test_a_zone_becomes_utc(read):
    cells = ["2024-01-01T12:00:00+02:00", "1 Jan 2024 04:30 -0530", "2024-01-01 10:00"]
    assert read(table(cells))["x"] == [datetime(2024, 1, 1, 10)] * 3


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        (table(["01/02/2024"]), "--date-format", {"date_format": "%d/%m/%Y"}, [datetime(2024, 2, 1)]),
        (table(["01/02/2024"]), "line 2", {"date_format": "mdy"}, [datetime(2024, 1, 2)]),
        (
            table(["24/01/15", "24/01/16"]),
            "year could be first",
            {"date_format": "ymd"},
            [datetime(2024, 1, 15), datetime(2024, 1, 16)],
        ),
        (table(["4.268"], beside="2,5"), '"4.268" in line 2.*--decimal', {"decimal": ","}, [4268]),
        (table(["4.268", "2,5"]), "--decimal", {"decimal": ","}, [4268, 2.5]),
        (table(["4,268"]), "--decimal", {"decimal": "."}, [4268]),
        (table(["1", "l2.5", "3"]), 'Column "x".*"l2.5" in line 3.*--na', {"na": ["l2.5"]}, [1, None, 3]),
        (table(["1", "4+", "3.0"]), "--categorical", {"categorical": ["X"]}, ["1", "4+", "3"]),
        (table(["1", "inf"]), "infinite.*line 3", {"na": ["inf"]}, [1, None]),
        (table(["1.5 kg", "2 kg"]), "unit", {"categorical": ["x"]}, ["1.5 kg", "2 kg"]),
        (
            table(["2024-01-31", "2024-02-30", "2024-01-31"]),
            '"2024-02-30" in line 3',
            {"na": ["2024-02-30"]},
            [datetime(2024, 1, 31), None, datetime(2024, 1, 31)],
        ),
    ],
)
def test_a_doubt_is_named_and_an_option_settles_it(read, content, message, options, expected):
    with pytest.raises(InputError, match=message):
        read(content)
    assert read(content, **options)["x"] == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2,5"], "mixes decimal points and commas"),
        (["$1", "€2"], "mixes units"),
        (["15%", "0.15"], "mixes units"),
        ([f"{k} {unit}" for k in range(11) for unit in ("g", "kg")], "has a unit"),
        (["(1 EUR)", "CHF 2"], "mixes units"),
        (["13/01/2024", "01/13/2024", "14/01/2024"], '"01/13/2024" in line 3'),
        (["low"] * 40 + [k / 8 for k in range(30)], '"low" in line 2'),
    ],
)
def test_a_mixed_column_is_refused(read, cells, message):
    with pytest.raises(InputError, match=message):
        read(table(cells))


def test_other_columns_settle_a_doubt(read):
    assert read(table(["4,268"], beside="2,5"))["x"] == [4.268]
    assert read(table(["4,268"], beside="2.5"))["x"] == [4268]
    assert read(table(["01/02/2024"], beside="31/03/2024"))["x"] == [datetime(2024, 2, 1)]


def test_a_pattern_reads_digits_as_dates(read):
    assert read(table(["20240131"], "20117"), date_format="%Y%m%d") == {"x": [datetime(2024, 1, 31)], "y": [20117]}


def test_a_name_reads_digits_as_dates(read):
    found = read("order_date,time\n20240131,20240100\nNA,5\n20240201,7\n")
    assert found == {"order_date": [datetime(2024, 1, 31), None, datetime(2024, 2, 1)], "time": [20240100, 5, 7]}


def test_a_number_that_the_pattern_does_not_read_is_named(read):
    with pytest.raises(InputError, match=r'"45297" in line 4.*--date-format'):
        read(table(["31012024", "01022024", "45297"]), date_format="%d%m%Y")


def test_dotted_halves_of_the_day(read):
    assert read(table(["1/15/2024 1:30 p.m."]))["x"] == [datetime(2024, 1, 15, 13, 30)]


def test_a_slip_in_the_column_of_na(train):
    with pytest.raises(InputError, match='Did you mean "weight"'):
        train("weight,y\n99,2\n", na=["wieght=99"])
    assert train("x,y\n<=5,2\n7,3\n", na=["<=5"]).data["x"].to_pylist() == [None, 7]


@pytest.mark.parametrize(
    ("before", "after", "label"),
    [("Total;9\n", "", "Total"), ("", "Total;9\nSource: us;\n", "Total"), ("", "Average;1\n", "Average")],
)
def test_a_labelled_row_of_totals_near_an_end(read, before, after, label):
    content = "x;y\n" + before + "a;1\nb;2\n" * 11 + after
    with pytest.raises(InputError, match=f'totals: it has "{label}"'):
        read(content)
    assert label in read(content, keep=[label])["x"]


@pytest.mark.parametrize("cells", [["Good", "Poor", "Average"], ["Total", "Partial", "Average"] * 8])
def test_such_labels_may_be_levels(read, cells):
    assert read(table(cells))["x"] == cells


def test_an_identifier_saved_with_a_point(train):
    rows = "".join(f"{k}.0,{k}.25,1\n" for k in range(30))
    assert train("id,index,y\n" + rows).columns_left_out == {"id": "an identifier"}


def test_na_and_keep_can_name_a_column(read):
    assert read("a,b,c\n99.0,99,NA\n1,2,EU\n", na=["A=99"], keep=["c=NA"]) == {
        "a": [None, 1],
        "b": [99, 2],
        "c": ["NA", "EU"],
    }


@pytest.mark.parametrize("code", ["-200", "99999", "-999.9", "1000"])
def test_a_code_for_a_gap(train, code):
    content = table([*range(20, 60), code, code])
    with pytest.raises(InputError, match=f"has {code} in 2 rows.*line 42"):
        train(content)
    assert train(content, na=[code]).data["x"].null_count == 2
    assert train(content, keep=[code]).data["x"].to_pylist()[-1] == float(code)


@pytest.mark.parametrize(
    "cells", [[0, 0, *range(900, 940)], [1, 10, 100, 1000] * 3, [*range(20), 9999], [*range(60, 101), 100], [0, 99] * 3]
)
def test_real_extremes_pass(train, cells):
    assert train(table(cells)).data["x"].to_pylist() == cells


def test_a_fault_in_an_unused_column_does_not_matter(train):
    content = "x,z,w,y\n" + "".join(f"{k},{k if k else 'oops'},{k if k > 1 else -999},1\n" for k in range(9))
    assert train(content, feature=["X"]).kinds == {"x": "number"}


def test_an_unlabelled_row_of_totals(train):
    with pytest.raises(InputError, match="totals: line 14"):
        train(table([*range(12), 66]))


def test_columns_that_are_no_predictors(train):
    rows = [f"{k},{k + 7},C{k},this is what visitor {k} wrote,,{k},{'ab'[k % 2]},1" for k in range(30)]
    training = train("\n".join([",user_id,code,comment,blank,x,group,y", *rows]))
    assert training.kinds == {"x": "number", "group": "category"}
    assert training.columns_left_out == {
        "column1": "row names",
        "user_id": "an identifier",
        "code": "an identifier",
        "comment": "free text",
        "blank": "empty",
    }


def test_too_many_levels(train, monkeypatch):
    monkeypatch.setattr(kinds, "MAX_LEVELS", 3)
    with pytest.raises(InputError, match="limit of 3 levels"):
        train(table("abcdabcd"), feature=["x"])


def test_a_mistyped_name_gets_a_suggestion(train):
    with pytest.raises(InputError, match='Did you mean "weight"'):
        train("weight,y\n1,2\n", feature=["wieght"])


@pytest.mark.parametrize(("written", "code"), [("1900-01-01", "1900-01-01"), ("31/12/9999 23:59", "9999-12-31")])
def test_a_date_can_be_a_code_for_a_gap(train, written, code):
    content = table([written, written, *(f"2024-01-{day}" for day in range(10, 30))])
    with pytest.raises(InputError, match=f"--na={code}"):
        train(content)
    assert train(content, na=[code]).data["x"].null_count == 2
    assert train(content, keep=[code]).data["x"].null_count == 0
