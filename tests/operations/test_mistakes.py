"""An operator's ordinary mistakes are refused or put right, and a merchandiser's ordinary edits pass."""

import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from blade_jobs import open_run
from tests.support import add_rules, edit_catalog, live_table, manifest, refresh

RECALLED = "AURORA-PHONE-CASE"


@pytest.fixture
def store(store, cli):
    """With the live run's catalogue and rules in the test's own folder, and three more blocks."""
    add_rules(store, "block,TRIPOD", "block,DESCALER", "block,,Printers")
    refresh(cli, store)
    return store


def listed(store):
    return set(live_table(store / "out")["rec_id"].to_pylist())


def edit_rules(store, change):
    lines = (store / "rules.csv").read_text().splitlines()
    (store / "rules.csv").write_text("\n".join(change(lines)) + "\n")


def without(*words):
    return lambda lines: [line for line in lines if not any(word in line for word in words)]


def test_a_run_inherits_the_catalogue_and_rules_unless_told_not_to(blade, store, orders):
    options = "run", "--orders", orders, "--out", store / "out", "--as-of=2025-06-30", "--set=blade.steps=50"
    add_rules(store, f"block,{RECALLED}")
    blade(*options)
    assert not {RECALLED, "TRIPOD", "POSTAGE", "AURORA-SCREEN-GUARD"} & listed(store)
    assert "cannot go with" in blade(*options, "--no-rules", "--rules", store / "rules.csv", status=2).stderr
    blade(*options, "--no-rules")
    assert {RECALLED, "TRIPOD"} <= listed(store)
    assert "AURORA-SCREEN-GUARD" not in listed(store)
    blade(*options, "--no-catalog")
    assert "AURORA-SCREEN-GUARD" in listed(store)


def test_a_second_file_adds_to_the_rules_and_cannot_replace_them(cli, store):
    (store / "urgent.csv").write_text(f"action,item\nblock,{RECALLED}\npin,DESCALER\npin,GIFT-CARD\n")
    said = cli("refresh", "--out", store / "out", "--rules", store / "urgent.csv", status=3).stderr
    assert "the live run blocks GAS-CANISTER, TRIPOD, DESCALER and 1 more" in said
    assert "repeat --rules" in said
    refresh(cli, store, "--rules", store / "urgent.csv")
    (store / "urgent.csv").unlink()
    assert "urgent.csv is gone" in cli("refresh", "--out", store / "out").stdout
    assert not {RECALLED, "TRIPOD", "DESCALER"} & listed(store)
    assert open_run(store / "out").explain("TRIPOD")[0].reason == "pinned (rule at line 4 of urgent.csv)"
    assert "line 2 of urgent.csv" in cli("show", "TRIPOD", "--why", RECALLED, "--out", store / "out").stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines[:1], "the live run blocks"),
        (lambda lines: lines[:-2], "the live run blocks DESCALER, Printers"),
        (without("pin", "boost", "bury", "cap", "TRIPOD"), "there are 3, where 8"),
        (lambda lines: [*lines, "block,TRIPDO"], "no item 'TRIPDO' (line 11)"),
        (lambda lines: [line.replace("Printers", "Printer") for line in lines], "no category 'Printer' (line 10)"),
    ],
)
def test_a_slip_in_the_rules_is_refused_and_no_rollback_takes_it_up(cli, store, change, message):
    before = manifest(store / "out")
    edit_rules(store, change)
    assert message in refresh(cli, store, status=3).stderr
    assert manifest(store / "out") == before
    cli("rollback", before["run_id"], "--out", store / "out")
    assert not {"TRIPOD", "DESCALER", "FOLIO-PRINTER-PRO"} & listed(store)
    refresh(cli, store, "--force")


@pytest.mark.parametrize(
    "change",
    [
        without("TRIPOD"),
        without("pin", "boost"),
        lambda lines: [lines[0], *reversed(lines[1:])],
        lambda lines: [line.replace("SELFIE-STICK", "GIFT-CARD").replace("Printers", "PRINTERS") for line in lines],
    ],
)
def test_an_ordinary_edit_passes(cli, store, change):
    edit_rules(store, change)
    refresh(cli, store)
    assert manifest(store / "out")["gates"] == {"force": False, "overridden": {}}


def test_old_blocks_whose_item_has_left_may_stay_or_go(cli, store):
    add_rules(store, "block,OLD-1", "block,OLD-2", "block,OLD-3")
    refresh(cli, store, "--force")
    assert "there is no item 'OLD-1' today" in refresh(cli, store).stdout
    edit_rules(store, without("OLD"))
    refresh(cli, store)


FEEDS = {
    "of its items are available": lambda number, _: {"available": "yes" if number % 50 == 0 else ""},
    "lost its column `parent_id`": lambda *_: {"parent_id": ""},
    "most values of its column `category`": lambda number, _: {"category": ""} if number % 10 else {},
    "no longer has the category 'Printers'": lambda _, row: {"category": row["category"].replace("Printers", "Print")},
}


@pytest.mark.parametrize("message", [*FEEDS, "catalog.csv is gone", "the availability 'perhaps'"])
def test_a_broken_feed_is_refused_but_holds_up_no_recall(cli, store, message):
    before = listed(store)
    if "gone" in message:
        (store / "catalog.csv").unlink()
    else:
        edit_catalog(store, FEEDS.get(message, lambda *_: {"available": "perhaps"}))
    status = 2 if "perhaps" in message else 3
    assert message in cli("refresh", "--out", store / "out", status=status).stderr
    add_rules(store, f"block,{RECALLED}")
    assert message in cli("refresh", "--out", store / "out").stdout
    assert RECALLED in before - listed(store)
    assert len(listed(store)) > 0.9 * len(before)
    assert "FOLIO-PRINTER-PRO" not in listed(store)
    cli("refresh", "--out", store / "out", status=status)


def test_a_blocked_category_may_leave_with_its_items(cli, store):
    edit_catalog(store, lambda _, row: {"category": "", "available": "no"} if row["category"] == "Printers" else {})
    assert "no category 'Printers' today" in refresh(cli, store).stdout


def test_new_lists_for_no_reason_are_refused(cli, store):
    for file in (store / "out" / "current" / "candidates").glob("*.parquet"):
        table = pq.read_table(file)
        recs = [[(node + 100) % 340 for node in row] for row in table["recs"].to_pylist()]
        file.unlink()
        pq.write_table(table.set_column(1, "recs", pa.array(recs, pa.list_(pa.int32()))), file)
    assert "of the best sellers' top tens would stay" in refresh(cli, store, status=3).stderr
    refresh(cli, store, "--force")


def test_rules_that_unpack_to_too_much_are_refused(cli, store, monkeypatch):
    monkeypatch.setattr("blade_jobs.inputs.rules.MOST_CHARACTERS", 1000)
    (store / "rules.csv.gz").write_bytes(gzip.compress(b"action,item\n" + b"block,TRIPOD\n" * 100))
    said = cli("refresh", "--out", store / "out", "--rules", store / "rules.csv.gz", status=2).stderr
    assert "1,000 characters are allowed" in said


@pytest.mark.parametrize("way_out", ["rollback", "run"])
@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("current.json", ""),
        ("current/manifest.json", '{"format_ver'),
        ("current/manifest.json", '{"format_version": 1, "run_id": "x", "as_of": "2025-06-30"}'),
        ("current/nodes/*", "PAR1"),
        ("current/model/[cw]*.parquet", ""),
    ],
)
def test_there_is_a_way_out_of_a_damaged_live_run(blade, store, orders, pattern, text, way_out):
    out, sound = store / "out", manifest(store / "out")["run_id"]
    refresh(blade, store)
    for file in list(out.glob(pattern)):
        file.unlink()  # it may share its storage with the sound run's
        file.write_text(text)
    run = "run", "--orders", orders, "--as-of=2025-06-30", "--set=blade.steps=50", "--force"
    blade(*(run if way_out == "run" else ("rollback", sound)), "--out", out)
    assert open_run(out).run.is_whole()
    assert not {"TRIPOD", "DESCALER", "AURORA-SCREEN-GUARD"} & listed(store)
