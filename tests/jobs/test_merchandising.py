"""The catalogue, the rules, `refresh`, explanations and the report, on a stored run."""

import html
import re
from itertools import groupby

import numpy as np
import pytest

from blade_jobs import open_run
from tests.support import add_rules, edit_catalog, live_lists, live_table, manifest, refresh

PHONE, CASE = "AURORA-PHONE-PRO", "AURORA-PHONE-CASE"


def test_the_shops_catalogue_and_rules_hold(store):
    lists, rows = live_lists(store / "out"), live_table(store / "out").to_pylist()
    assert {len(recs) for recs in lists.values()} == {20}
    assert not {"AURORA-SCREEN-GUARD", "POSTAGE", "GAS-CANISTER"} & {row["rec_id"] for row in rows}
    assert {"AURORA-SCREEN-GUARD", "GIFT-CARD"} <= set(lists)
    assert (lists[PHONE][0], lists[PHONE][2]) == (CASE, "SELFIE-STICK")
    assert not {"AURORA-PHONE-MAX", "AURORA-PHONE-ULTRA"} & set(lists[PHONE])
    assert lists["AURORA-PHONE-ULTRA"][0] == CASE
    assert {row["source"] for row in rows if row["item_id"] == "AURORA-PHONE-ULTRA"} == {"fallback", "pin"}
    for _, its in groupby(
        sorted(rows, key=lambda row: (row["item_id"], row["source"])), lambda row: (row["item_id"], row["source"])
    ):
        assert (np.diff([row["score"] for row in its]) <= 0).all()


def test_lists_stay_full_when_nine_items_in_ten_are_unavailable(cli, store):
    rows = edit_catalog(store, lambda number, _: {"available": "TRUE" if number % 10 == 0 else "FALSE"})
    before = live_table(store / "out", "embeddings")
    refresh(cli, store, "--force")
    available = {row["item_id"] for row in rows if row["available"] == "TRUE"}
    assert all(len(set(recs) & available) == len(recs) == 20 for recs in live_lists(store / "out").values())
    assert live_table(store / "out", "embeddings") == before
    assert manifest(store / "out")["changes"]["top_10_kept"] < 0.3


def test_a_refresh_with_nothing_new_changes_nothing_and_a_rule_has_its_days(cli, store):
    before = live_table(store / "out").drop("run_id")
    refresh(cli, store, "--as-of", "2024-12-24")
    assert live_lists(store / "out")[CASE][0] == "GIFT-CARD"
    (store / "catalog.csv").unlink()
    assert "catalog.csv is gone" in cli("refresh", "--out", store / "out", status=3).stderr
    cli("refresh", "--out", store / "out", "--force")
    assert live_table(store / "out").drop("run_id") == before


@pytest.mark.parametrize(
    ("rules", "options", "message"),
    [
        ("block,aurora-charger", [], "line 2: there is no item 'aurora-charger', but there is 'AURORA-CHARGER'"),
        ("block,X", ["--set", "k=5"], "a refresh cannot change k"),
    ],
)
def test_a_refused_refresh_keeps_the_live_run(cli, store, rules, options, message):
    (store / "rules.csv").write_text(f"action,item\n{rules}\n")
    assert message in refresh(cli, store, *options, status=2).stderr
    assert [path.name for path in (store / "out" / "runs").iterdir()] == [manifest(store / "out")["run_id"]]


def test_a_rule_about_an_absent_item_is_reported(cli, store):
    add_rules(store, "boost,SEASONAL")
    assert "line 8 does nothing: there is no item 'SEASONAL'" in refresh(cli, store).stdout


def test_show_gives_true_reasons(cli, store):
    run, shown = open_run(store / "out"), cli("show", "Aurora Phone Pro", "--out", store / "out").stdout
    support = run.recommendations(PHONE)["support"][0].as_py()
    assert re.search(rf"1 +{CASE} +Aurora Phone Case .* bought together in {support:.0f} orders", shown)
    assert re.search(r"3 +SELFIE-STICK .* pinned \(rule at line 2\)", shown)

    titles = {row["title"]: row["item_id"] for row in edit_catalog(store, lambda *_: {})} | {"POSTAGE": "POSTAGE"}
    ids = run.table("nodes")["item_id"].to_pylist()
    links = {(ids[row["src"]], ids[row["dst"]]) for row in run.table("edges").to_pylist()}
    guessed = [row for row in run.explain(PHONE) if row.reason.startswith("both are bought with ")]
    assert guessed
    for row in guessed:
        for middle in map(titles.get, row.reason.removeprefix("both are bought with ").split(" and ")):
            assert all({(end, middle), (middle, end)} & links for end in (PHONE, row.rec_id))


@pytest.mark.parametrize(
    ("item", "other", "answer"),
    [
        (PHONE, CASE, "is number 1 in the list"),
        (PHONE, "AURORA-SCREEN-GUARD", "it is unavailable"),
        (PHONE, "POSTAGE", "not in the catalogue"),
        (PHONE, "AURORA-PHONE-MAX", "variant"),
        (PHONE, "GAS-CANISTER", "blocked (rule at line 3)"),
        (PHONE, "USB-C-CABLE", "cap (rule at line 6)"),
        (CASE, PHONE, "buried (rule at line 5)"),
        (PHONE, "GIFT-CARD", "it has no orders"),
        (PHONE, "nothing", "neither this run's input nor its catalogue"),
    ],
)
def test_show_says_why(cli, store, item, other, answer):
    assert answer in cli("show", item, "--why", other, "--out", store / "out").stdout


def test_python_calls_load_by_id(store):
    run, stored = (
        open_run(store / "out"),
        {row["item_id"]: row for row in live_table(store / "out", "embeddings").to_pylist()},
    )
    assert run.recommendations([PHONE, "nothing"])["rec_id"].to_pylist() == live_lists(store / "out")[PHONE]
    assert run.embeddings([PHONE, CASE], "target").tolist() == [stored[item]["target"] for item in (PHONE, CASE)]
    with pytest.raises(KeyError):
        run.embeddings(["nothing"])


def test_a_title_stays_text(cli, store):
    title = '</summary><script>alert("x")</script>{{ 7 * 7 }}[bold]\x1b[2J'
    edit_catalog(store, lambda _, row: {"title": title} if row["item_id"] == CASE else {})
    refresh(cli, store)
    page = (store / "out" / "current" / "report.html").read_text()
    assert page.count("<script>") == 1
    assert title in html.unescape(page)
    assert not re.search(r"(src|href)=|url\(", page)
    assert title.replace("\x1b", r"\x1b") in cli("show", PHONE, "--out", store / "out").stdout
