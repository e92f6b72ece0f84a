import base64
import json
import os
import re
import shutil
import subprocess
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from explain.models import case, explained, kinked

from hingefit import InputError, MARSRegressor, MultipleLinearRegression

HOSTILE = '</h3><script>document.title="$x$"</script>\x1b'
# Runs in a page that frames the report, since the report itself allows no script.
INSPECTOR = """<iframe src="report.html" style="width: WIDTHpx; height: 900px" onload="
const page = this.contentDocument;
document.body.textContent = JSON.stringify({
  title: page.title,
  headings: [...page.querySelectorAll('figure h3')].map(h => h.lastChild.textContent),
  pictures: [...page.images].map(image => image.naturalWidth),
  scripts: page.scripts.length,
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
})"></iframe>"""


def pictures(page):
    return [base64.b64decode(data).decode() for data in re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)]


def words(page):
    return " ".join(unescape(re.sub(r"<style>.*</style>|<[^>]+>", " ", page, flags=re.DOTALL)).split())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("tuned", "also used for tuning"),
        ("bagged", "The mean of 8 MARS models"),
        ("poisson", "log scale"),
        ("quantile", "share below the prediction"),
        ("binary", "log odds"),
        ("classes", "Calibration: mid"),
        ("targets", "Effects on z"),
        ("searched", "std. error"),
    ],
)
def test_a_report_is_self_contained_and_suits_its_model(name, phrase):
    page = explained(name).report()
    assert phrase in words(page)
    assert "5 bootstrap resamples of the 400 rows" in words(page)
    assert not re.search(r"\bnan\b", words(page), re.IGNORECASE)
    assert not re.search(r'<script|<link|(src|href)="(?!data:)', page)
    assert all(ElementTree.fromstring(svg).tag.endswith("svg") for svg in pictures(page))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("estimator", "x", "y"),
    [
        (MARSRegressor(), np.arange(30.0), np.full(30, 3.0)),
        (MARSRegressor(), np.arange(30.0), abs(np.arange(30.0) - 9)),
        (MARSRegressor(), np.tile([1.0, np.nan], 15), np.tile([1.0, 5], 15)),
        (MARSRegressor(), 1e12 + np.arange(30.0), 1e-9 * np.sqrt(np.arange(30.0))),
        (MultipleLinearRegression(), np.arange(2.0), np.arange(2.0)),
    ],
    ids=["constant", "exact", "only gaps", "extreme units", "two rows"],
)
def test_odd_fits_have_a_report(estimator, x, y, recwarn):
    page = estimator.fit(x[:, None], y).report(x[:, None], y, resamples=5)
    assert pictures(page)
    assert [str(w.message) for w in recwarn if "at least 5 rows" not in str(w.message)] == []


def test_new_rows_are_scored_and_get_no_intervals():
    estimator, X, y, _ = case("held")
    with pytest.warns(UserWarning, match="no intervals"):
        text = words(estimator.report(X[:90], y[:90]))
    assert f"{estimator.score(X[:90], y[:90]):.3f} R² on these rows" in text
    assert "% interval" not in text


def test_a_missing_folder_is_named(tmp_path):
    X, y = kinked(50)
    with pytest.raises(InputError, match="does not exist"):
        MultipleLinearRegression().fit(X, y).report(X, y, path=tmp_path / "no" / "report.html", resamples=0)


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
@pytest.mark.parametrize("width", [1200, 380])
def test_chromium_shows_every_picture_and_users_text_as_text(width, tmp_path):
    X, y = kinked(200)
    level = np.where(X[:, 1] > 5, HOSTILE, "温度 & 'other'")
    X, y = pd.DataFrame({HOSTILE: X[:, 0], "kind": level}), pd.Series(y * (X[:, 1] > 5), name=HOSTILE)
    MARSRegressor(2).fit(X, y).report(X, y, path=tmp_path / "report.html", title=HOSTILE, resamples=5)
    (tmp_path / "inspector.html").write_text(INSPECTOR.replace("WIDTH", str(width)))
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    flags += "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    dom = subprocess.check_output([*command, (tmp_path / "inspector.html").as_uri()], text=True, timeout=120)
    found, shown = json.loads(words(dom)), HOSTILE.replace("\x1b", r"\x1b")
    assert found["title"] == shown
    assert {shown, f"{shown} × kind"} <= set(found["headings"])
    assert len(found["pictures"]) == len(found["headings"])
    assert min(found["pictures"]) > 0
    assert found["scripts"] == found["overflow"] == 0
