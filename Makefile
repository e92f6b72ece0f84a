PYTHON ?= python3
VENV ?= .venv
DEMO := .venv-demo

.PHONY: demo test lint clean

demo: $(DEMO)/ready
	$(DEMO)/bin/hingefit fit examples/cars.csv --target mpg

test: $(VENV)/ready
	$(VENV)/bin/python -m pytest -q -n auto --dist loadfile $(ARGS)

lint: $(VENV)/ready
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy

clean:
	rm -rf .venv .venv-* dist

$(DEMO)/ready: EXTRAS :=
$(VENV)/ready: EXTRAS := [dev]
%/ready: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --editable ".$(EXTRAS)"
	touch $@
