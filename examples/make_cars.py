"""Write cars.csv from the Auto MPG data that ships inside the vega_datasets package."""

from pathlib import Path

from vega_datasets import local_data

NAMES = {
    "Name": "name",
    "Miles_per_Gallon": "mpg",
    "Cylinders": "cylinders",
    "Displacement": "displacement",
    "Horsepower": "horsepower",
    "Weight_in_lbs": "weight",
    "Acceleration": "acceleration",
    "Year": "year",
    "Origin": "origin",
}

cars = local_data.cars().rename(columns=NAMES)
cars["year"] = cars["year"].dt.year
cars.to_csv(Path(__file__).with_name("cars.csv"), index=False, float_format="%g", lineterminator="\n")
