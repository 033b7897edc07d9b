"""From order lines to a graph and to lists."""

import json
from collections import Counter, defaultdict
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from blade_jobs.commands.scorecard import scorecard
from tests.support import live_lists, live_table, manifest, shop_options

LINES = """\
Order ID,Item,Time,Customer,Quantity
1,1,2011-01-10 09:00,ann,1
1,2,2011-01-10 09:00,ann,2
1,2,2011-01-10 09:00,ann,1
2,1,2011-01-10 10:00,,1
2,3,2011-01-10 10:00,,1
3,4,2011-01-10 11:00,,1
4,3,2011-01-10 12:00,ann,1
5,5,2011-01-10 13:00,ann,-1
6,6,2009-01-01 09:00,ann,1
6,1,2009-01-01 09:00,ann,1
""" + "".join(f"7,big{n},2011-01-10 09:00,bob,1\n" for n in range(5000))


def stored_links(out):
    ids = live_table(out, "nodes")["item_id"].to_pylist()
    return {(ids[row["src"]], ids[row["dst"]]): row["weight"] for row in live_table(out, "edges").to_pylist()}


def test_baskets_worked_by_hand(blade, tmp_path):
    (tmp_path / "orders.csv").write_text(LINES)
    pq.write_table(pa.table({"item_id": [1, 2, 3, 4, 9]}), tmp_path / "catalog.parquet")
    options = "--orders", tmp_path / "orders.csv", "--out", tmp_path / "out"
    blade("run", *options)
    assert stored_links(tmp_path / "out") == pytest.approx(
        {("1", "2"): 1 / 2, ("1", "3"): 1 / 2, ("2", "1"): 1, ("3", "1"): 1 / 2}
    )
    counts = manifest(tmp_path / "out")["counts"]
    dropped = {reason: count for reason, count in counts["dropped"].items() if count}
    assert dropped == {"no_quantity": 1, "before_lookback": 2, "oversized_basket": 5000}
    assert [counts["orders"][name] for name in ("kept", "of_guests", "oversized", "repeated_lines")] == [4, 2, 1, 1]
    assert {item: set(recs) for item, recs in live_lists(tmp_path / "out").items()} == {
        item: set("1234") - {item} for item in "1234"
    }
    assert {row["source"] for row in live_table(tmp_path / "out").to_pylist() if row["item_id"] == "4"} == {"fallback"}

    blade("refresh", "--out", tmp_path / "out", "--catalog", tmp_path / "catalog.parquet")
    assert set(live_lists(tmp_path / "out")["9"]) == set("1234")

    blade("run", *options, "--set", "orders.rule=sequence")
    assert stored_links(tmp_path / "out") == {("1", "3"): 1 / 2, ("2", "3"): 1}


def test_later_orders_row_order_and_format_change_no_list(blade, store, tmp_path):
    lines = pyarrow.csv.read_csv(store / "orders.csv")
    later = lines.slice(0, 3000).to_pydict()
    later["time"], later["item"] = [datetime(2025, 6, 30)] * 3000, ["NEW", *later["item"][:0:-1]]
    lines = pa.concat_tables([lines, pa.table(later, lines.schema)])
    pq.write_table(lines.take(np.random.default_rng(0).permutation(len(lines))), tmp_path / "orders.parquet")
    blade("run", *shop_options(store, tmp_path / "orders.parquet"), "--out", tmp_path / "out")
    assert manifest(store / "out")["recency"]["window_days"] == 14
    assert manifest(store / "out")["lists"]["ordered_by"] == "ranker"
    assert live_table(tmp_path / "out").drop("run_id") == live_table(store / "out").drop("run_id")


def co_purchases(file, first="0", stop="9"):
    baskets = defaultdict(set)
    for line in pyarrow.csv.read_csv(file).to_pylist():
        if line["quantity"] > 0 and first <= str(line["time"]) < stop:
            baskets[line["order"]].add(line["item"])
    return Counter((u, v) for items in baskets.values() if len(items) <= 100 for u in items for v in items - {u})


def test_support_is_the_count_of_orders_and_exclude_leaves_every_such_pair_out(blade, store, orders):
    counted, rows = co_purchases(orders), live_table(store / "out").to_pylist()
    assert all(row["support"] == counted[row["item_id"], row["rec_id"]] for row in rows)
    assert all(row["known"] == (row["support"] > 0) for row in rows)
    (store / "rules.csv").write_text("action,category,value\ncap,,2\n")
    blade("run", *shop_options(store, orders), "--out", store / "out", "--known", "exclude", "--force")
    assert "embed" in manifest(store / "out")["skipped_stages"]
    assert not any(counted[item, rec] for item, recs in live_lists(store / "out").items() for rec in recs)


def test_evaluate_tests_on_the_newest_days_against_counts(blade, orders):
    result = json.loads(blade("evaluate", "--orders", orders, "--json", "--set", "blade.steps=20").stdout)
    before, later = co_purchases(orders, stop="2025-06-16"), co_purchases(orders, first="2025-06-16")
    figures = result["known_left_in"]
    assert "2025-06-16 to 2025-06-29" in result["protocol"]["split"]
    assert figures["edges"] == len(later)
    assert figures["slice_edges"]["repeat"] == len(set(later) & set(before))
    assert figures["slice_edges"]["new"] == result["known_removed"]["edges"] == len(set(later) - set(before))
    counts, model = (figures["methods"][name] for name in ("counts", "model"))
    assert counts["slices"]["new"]["hit_rate@20"]["value"] == 0 < model["slices"]["new"]["hit_rate@20"]["value"]
    assert model["hit_rate@10"]["high"] > figures["methods"]["cosine"]["hit_rate@10"]["value"] > 0.7
    assert counts["most_listed"][0]["item_id"] == "POSTAGE"
    assert counts["most_listed"][0]["share"] > 0.9
    assert "POSTAGE" in scorecard(result)


def test_the_ranker_follows_a_change_of_taste_in_dated_edges(blade, tmp_path):
    """Each source moves on to its next target every ten days, so an old link is no guide."""
    rng = np.random.default_rng(0)
    src, day = rng.integers(300, size=30_000), rng.integers(100, size=30_000)
    dst = 300 + (src * 7 + (day + src) // 10 * 31) % 400
    rows = "".join(f"{u},{v},1,{1_300_000_000 + 86_400 * when}\n" for u, v, when in zip(src, dst, day, strict=True))
    (tmp_path / "e.csv").write_text(rows)
    options = "--set", "recency.window_days=3", "--set", "blade.steps=20", "--set", "ranker.queries=2000"
    blade("run", "--edges", tmp_path / "e.csv", "--out", tmp_path / "out", *options)
    lists = live_lists(tmp_path / "out")
    assert np.mean([lists[str(u)][0] == str(300 + (u * 7 + (99 + u) // 10 * 31) % 400) for u in range(300)]) > 0.7


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("order,item\n1,a\n", [], "no column 'time'"),
        ("order,item,time\n1,a,2011-01-01\n", ["--set", "orders.rule=sequence"], "needs a customer"),
        ("order,item,time\n1,a,2011-01-01\n2,b,2011-01-01\n", [], "no order holds two items"),
    ],
)
def test_orders_that_make_no_graph_are_refused(blade, tmp_path, text, options, message):
    (tmp_path / "o.csv").write_text(text)
    assert message in blade("run", "--orders", tmp_path / "o.csv", "--out", tmp_path / "out", *options, status=2).stderr
