import re
import unicodedata

import pytest
from export.cases import AWKWARD, CASES
from export.consumers import program, run

from hingefit.export import export


def typeset(folder, *names):
    """The log of pdflatex."""
    body = "".join(export(CASES[name][0], "latex", interval=CASES[name][1]) for name in names)
    document = "\\documentclass{article}\\usepackage{amsmath}\\begin{document}\n" + body + "\\end{document}\n"
    (folder / "model.tex").write_text(document, encoding="utf-8")
    return run(program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "model.tex", cwd=folder)


def test_every_model_fits_the_page(tmp_path):
    assert "Overfull" not in typeset(tmp_path, *(name for name in CASES if name != "postcodes"))


def test_markup_in_levels_is_printed_as_it_is(tmp_path):
    typeset(tmp_path, "plain")
    page = unicodedata.normalize("NFC", run(program("pdftotext"), "model.pdf", "-", cwd=tmp_path))
    for level in ['say "hi"', "=1+1", "back\\slash\\", "<r>x</r>", "{0} %s", "& 5% #", "DROP TABLE t; --"]:
        assert any(level in known for known in AWKWARD)
        assert level in page


def test_coefficients_are_exact_unless_rounded():
    model = CASES["plain"][0]
    text = re.sub(r" \\times 10\^\{(-?\d+)\}", r"e\1", export(model, "latex"))
    assert set(abs(model.coef[:, 0])) <= set(map(float, re.findall(r"\d+\.\d+(?:e-?\d+)?", text)))
    rounded = export(model, "latex", digits=2)
    assert not re.search(r"\.\d*[1-9]\d\d", rounded)
    assert "1700002500" in rounded


@pytest.mark.parametrize("digits", [0, 18, 2.5, "3"])
def test_bad_digits(digits):
    with pytest.raises(ValueError, match="digits must be"):
        export(CASES["plain"][0], "latex", digits=digits)
