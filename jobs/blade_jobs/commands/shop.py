"""A generated shop whose structure is known: people buy a main product, and then its accessories."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from blade_jobs.errors import InputError
from blade_jobs.storage.location import Location
from blade_jobs.storage.tables import write_table

MARK = {b"generated_by": b"blade sample"}
PURCHASES = 5000
STRAY_SHARE = 0.02
EDITIONS = ("Mini", "Plus", "Pro", "Max")


class Department(NamedTuple):
    main: str
    brands: tuple[str, ...]
    accessories: tuple[str, ...]  # each brand makes its own, which fit only its products
    supplies: tuple[str, ...]  # fit every brand


DEPARTMENTS = (
    Department(
        "Phone",
        ("Aurora", "Nimbus", "Quartz", "Vega", "Halo"),
        ("Phone Case", "Screen Guard", "Charger", "Earbuds", "Car Mount", "Phone Wallet", "Charging Dock"),
        ("USB-C Cable", "Power Bank", "Screen Wipes"),
    ),
    Department(
        "Camera",
        ("Lumen", "Iris", "Prism", "Helio", "Optic"),
        ("Camera Bag", "Zoom Lens", "Spare Battery", "Flash", "Lens Hood", "Camera Strap", "Remote Shutter"),
        ("Memory Card", "Tripod", "Lens Cloth"),
    ),
    Department(
        "Espresso Machine",
        ("Crema", "Torino", "Brava", "Doppio", "Aroma"),
        ("Grinder", "Milk Jug", "Tamper", "Water Filter", "Knock Box", "Cup Set", "Filter Basket"),
        ("Coffee Beans", "Descaler", "Coffee Scale"),
    ),
    Department(
        "Tent",
        ("Ridge", "Fjord", "Tundra", "Cairn", "Summit"),
        ("Groundsheet", "Sleeping Bag", "Sleeping Mat", "Tent Pegs", "Lantern", "Tarp", "Pole Set"),
        ("Camping Stove", "Gas Canister", "Insect Spray"),
    ),
    Department(
        "Bike",
        ("Swift", "Gravel", "Metro", "Corsa", "Alto"),
        ("Helmet", "Bike Lock", "Mudguards", "Pannier", "Bike Lights", "Saddle", "Bottle Cage"),
        ("Inner Tube", "Chain Oil", "Floor Pump"),
    ),
    Department(
        "Printer",
        ("Folio", "Quill", "Serif", "Vellum", "Pica"),
        ("Black Ink", "Colour Ink", "Paper Tray", "Print Head", "Dust Cover", "Printer Stand", "Cleaning Kit"),
        ("A4 Paper", "Photo Paper", "Label Sheets"),
    ),
)


def _purchases(rng: np.random.Generator) -> Iterator[list[str]]:
    """Each is a main product, then what was bought to go with it. Earlier accessories are the more usual."""
    mains = [(shelf, *choice) for shelf in DEPARTMENTS for choice in product(shelf.brands, EDITIONS)]
    appeal = rng.lognormal(0, 0.5, len(mains))
    for chosen in rng.choice(len(mains), PURCHASES, p=appeal / appeal.sum()):
        shelf, brand, edition = mains[chosen]
        extras = [
            f"{brand} {name}" for place, name in enumerate(shelf.accessories) if rng.random() < 0.6 ** (place + 1)
        ]
        extras += [name for name in shelf.supplies if rng.random() < 0.05]
        if rng.random() < STRAY_SHARE:
            extras.append(str(rng.choice(DEPARTMENTS[rng.integers(len(DEPARTMENTS))].supplies)))
        yield [f"{brand} {shelf.main} {edition}", *rng.permutation(sorted(set(extras))).tolist()]


def shop_edges() -> pa.Table:
    """A row from each item of a purchase to each later one: phone -> case, but never case -> phone."""
    rows = [
        {"src": first, "dst": later}
        for items in _purchases(np.random.default_rng(0))
        for place, first in enumerate(items)
        for later in items[place + 1 :]
    ]
    return pa.Table.from_pylist(rows, metadata=MARK)


def write_shop(folder: Location) -> Location:
    file = folder / "edges.parquet"
    if file.exists() and not _is_sample(file):
        raise InputError(f"{file} exists, and is not a sample.\nChoose another folder.")
    try:
        write_table(file, shop_edges())
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}.") from None
    return file


def _is_sample(file: Location) -> bool:
    try:
        return bool(pq.read_schema(file.fetch()).metadata == MARK)
    except (pa.ArrowException, OSError):
        return False
