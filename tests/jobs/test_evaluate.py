import json
from datetime import date, timedelta

import numpy as np
import pytest

from blade_jobs.commands.scorecard import scorecard
from blade_jobs.errors import InputError
from blade_jobs.evaluation.splits import held_out_days
from tests.support import NEEDS_DGL, live_lists, planted_pairs, random_pairs, write_edges

QUICK = ["--set", "blade.steps=50", "--set", "ranker.steps=200", "--set", "ranker.queries=3000"]


def test_a_random_graph_scores_at_chance(blade, tmp_path):
    edges = write_edges(tmp_path / "e.parquet", random_pairs(1000, 20_000).tolist())
    result = json.loads(blade("evaluate", "--edges", edges, "--json", "--ablate", *QUICK).stdout)
    protocol = result["protocol"]
    assert protocol["lists"]["ordered_by"] == "ranker"
    assert protocol["training_edges"] / protocol["test_edges"] == pytest.approx(75 / 20, rel=0.05)
    assert "without_low_rank" in result["known_removed"]["methods"]
    for method in result["known_removed"]["methods"].values():
        assert method["hit_rate@20"]["value"] == pytest.approx(20 / 985, abs=0.008)
    assert result["direction"]["auc"]["model"] == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("model", ["blade", pytest.param("blade-paper", marks=NEEDS_DGL), "gaussian"])
def test_no_training_label_shows_in_its_features(blade, tmp_path, model):
    """On a random graph, a network that predicts its own held-out labels has seen them in its input."""
    edges = write_edges(tmp_path / "e.parquet", random_pairs(1000, 20_000).tolist())
    blade("run", "--edges", edges, "--out", tmp_path / "out", "--model", model, *QUICK)
    metrics = json.loads((tmp_path / "out" / "current" / "manifest.json").read_text())["metrics"]
    losses = {name: metrics[name]["history"]["validation_loss"] for name in ("ranker", "pairs")}
    if model == "blade":
        assert min(metrics["embedding"]["history"]["validation_loss"]) > 0.99 * np.log(1000)
    assert min(losses["ranker"]) > 0.99 * losses["ranker"][0]
    assert min(losses["pairs"]) > 0.98 * 3 * np.log(2)


def test_figures_are_those_of_the_published_table(blade, tmp_path):
    pairs = planted_pairs().tolist()
    test = [*pairs[::5], [0, 9999], [9999, 10]]
    train = write_edges(tmp_path / "train.parquet", [pair for pair in pairs if pair not in test])
    repeated = write_edges(tmp_path / "test.parquet", [*test, test[0], pairs[1]])
    result = json.loads(blade("evaluate", "--edges", train, "--test", repeated, "--json", *QUICK).stdout)
    blade("run", "--edges", train, "--out", tmp_path / "out", "--known", "exclude", *QUICK)

    lists = live_lists(tmp_path / "out")
    ranks = np.array([lists[src].index(dst) + 1 if dst in lists.get(src, ()) else np.inf for src, dst in test])
    figures = result["known_removed"]["methods"]
    assert figures["model"]["hit_rate@5"]["value"] == pytest.approx(np.mean(ranks <= 5))
    assert figures["model"]["mrr@20"]["value"] == pytest.approx(np.mean(1 / ranks))
    assert figures["model"]["hit_rate@10"]["low"] > 0.9 > figures["popularity"]["hit_rate@10"]["high"]
    assert (result["known_removed"]["edges"], result["known_left_in"]["edges"]) == (len(test), len(test) + 1)
    assert (
        result["known_left_in"]["methods"]["embeddings"]["mrr@20"]["value"] < figures["embeddings"]["mrr@20"]["value"]
    )
    assert result["direction"]["auc"]["model"] > 0.99
    assert f"{np.mean(ranks <= 5):.4f} +-" in scorecard(result)


def test_dated_input_is_tested_on_its_newest_window():
    days = {date(2011, 1, 1) + timedelta(days=n): 1000 for n in range(90)}
    assert held_out_days(days, "test", 14) == (date(2011, 3, 18), date(2011, 3, 31))
    assert held_out_days(days, "valid", 14) == (date(2011, 3, 4), date(2011, 3, 17))
    with pytest.raises(InputError, match="too few days"):
        held_out_days({date(2011, 1, 1): 1000}, "test", 14)


def test_a_graph_too_small_to_split_is_refused(blade, tmp_path):
    edges = write_edges(tmp_path / "e.parquet", [(1, 2)])
    assert "too few edges" in blade("evaluate", "--edges", edges, status=2).stderr
