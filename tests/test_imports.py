"""Imports point one way."""

import re
from pathlib import Path

import pytest

import hingefit

LEVELS = {"data": 0, "model": 1, "linear": 2, "mars": 3, "explain": 3, "export": 3, "estimators": 4, "cli": 5}


@pytest.mark.parametrize("package", LEVELS)
def test_a_package_imports_only_those_below_it(package):
    files = (Path(hingefit.__file__).parent / package).rglob("*.py")
    imported = {name for file in files for name in re.findall(r"(?:from|import) hingefit\.(\w+)", file.read_text())}
    assert [name for name in imported - {package} if LEVELS.get(name, -1) >= LEVELS[package]] == []


@pytest.mark.parametrize("name", hingefit.__all__)
def test_every_public_name_loads(name):
    assert getattr(hingefit, name).__name__ == name
