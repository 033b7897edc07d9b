"""A generated shop whose structure is known: people buy a main product, and then its accessories."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from blade_jobs.errors import InputError
from blade_jobs.storage.location import Location
from blade_jobs.storage.tables import write_table

MARK = {b"generated_by": b"blade sample"}
PURCHASES = 5000
DAYS = 180
FIRST_DAY = datetime(2025, 1, 1)
STRAY_SHARE = 0.02
EDITIONS = ("Mini", "Plus", "Pro", "Max")

RULES = """\
action,item,category,for_item,for_category,value,start,end,note
pin,SELFIE-STICK,,,Phones,3,,,Launch: third place on every phone
block,GAS-CANISTER,,,,,,,Cannot be sent by post
boost,POWER-BANK,,,Phones,2,,,High margin
bury,,Phones,,Phone accessories,,,,Whoever looks at a case has a phone
cap,,Supplies,,,2,,,At most two supplies in a list
pin,GIFT-CARD,,,,1,2024-12-01,2024-12-24,An offer that has ended
"""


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


def _sku(title: str) -> str:
    return title.upper().replace(" ", "-")


def shop_orders() -> pa.Table:
    """Order lines as an export has them: with guests, returns, postage and one wholesale order."""
    rng, lines = np.random.default_rng(1), []
    baskets = [*_purchases(np.random.default_rng(0)), [title for title, _, _ in _products()]]
    for number, titles in enumerate(baskets, 10_001):
        time = FIRST_DAY + timedelta(minutes=int(rng.integers(DAYS * 24 * 60)))
        order = {"order": str(number), "time": time, "customer": f"C{rng.integers(1500)}" if number % 5 else None}
        skus = [*map(_sku, titles), *(["POSTAGE"] if rng.random() < 0.3 else [])]
        lines += [order | {"item": sku, "quantity": 1} for sku in skus]
        if rng.random() < 0.03:
            lines.append(order | {"order": f"R{number}", "item": skus[0], "quantity": -1})
    table = pa.Table.from_pylist(lines)
    return table.set_column(1, "time", table["time"].cast(pa.timestamp("s"))).sort_by("time")


def _products() -> Iterator[tuple[str, str, str | None]]:
    """Each product's title, its category, and the parent that its editions share."""
    for shelf in DEPARTMENTS:
        for brand in shelf.brands:
            parent = f"{brand} {shelf.main}"
            yield from ((f"{parent} {edition}", f"{shelf.main}s", _sku(parent)) for edition in EDITIONS)
            yield from ((f"{brand} {name}", f"{shelf.main} accessories", None) for name in shelf.accessories)
        yield from ((name, "Supplies", None) for name in shelf.supplies)


def shop_catalog() -> pa.Table:
    """With one item sold out, and three that nobody has bought yet."""
    new = [("Aurora Phone Ultra", "Phones", "AURORA-PHONE"), ("Selfie Stick", "Phone accessories", None)]
    rows = [
        {"item_id": _sku(title), "title": title, "category": category, "parent_id": parent}
        | {"available": "no" if title == "Aurora Screen Guard" else "yes"}
        for title, category, parent in (*_products(), *new, ("Gift Card", None, None))
    ]
    return pa.Table.from_pylist(rows)


def _csv(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(table, sink)
    return bytes(sink.getvalue())


def write_shop(folder: Location) -> list[Location]:
    """Returns the files written. A text file that is already there may have been edited, and stays."""
    texts = {"orders.csv": _csv(shop_orders()), "catalog.csv": _csv(shop_catalog()), "rules.csv": RULES.encode()}
    edges = folder / "edges.parquet"
    if edges.exists() and not _is_sample(edges):
        raise InputError(f"{edges} exists, and is not a sample.\nChoose another folder.")
    written = [folder / name for name in texts if not (folder / name).exists()]
    if not edges.exists() and (others := [name for name in texts if folder / name not in written]):
        raise InputError(f"{folder / others[0]} exists, and is not a sample.\nChoose another folder.")
    try:
        write_table(edges, shop_edges())
        for file in written:
            with file.create() as sink:
                sink.write(texts[file.name])
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}.") from None
    return [*written, edges]


def _is_sample(file: Location) -> bool:
    try:
        return bool(pq.read_schema(file.fetch()).metadata == MARK)
    except (pa.ArrowException, OSError):
        return False
