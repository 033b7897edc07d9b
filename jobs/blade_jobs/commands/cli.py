"""The `blade` command. Each subcommand imports what it needs, so that `--help` and `show` start quickly."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from blade_jobs import __version__
from blade_jobs.commands.failures import guarded
from blade_jobs.storage.location import Location
from blade_jobs.storage.runs import Runs

if TYPE_CHECKING:
    from blade_jobs.settings import Settings

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

Edges = Annotated[str, typer.Option(metavar="PATH", help="A Parquet file, folder, glob or partitioned tree of edges.")]
Out = Annotated[str, typer.Option(metavar="DIR", help="The folder that holds the runs.")]
K = Annotated[int | None, typer.Option("-k", help="Rows in each list.  [default: 20]")]
Known = Annotated[str | None, typer.Option(metavar="keep|exclude", help="Whether lists may hold existing links.")]
AsOf = Annotated[str | None, typer.Option(metavar="DAY", help="Read only rows before this day, as in 2011-12-01.")]
Model = Annotated[str | None, typer.Option(metavar="NAME", help="blade (the default), blade-paper or gaussian.")]
NoRanker = Annotated[bool, typer.Option("--no-ranker", help="Order the lists by the embeddings alone.")]
ConfigFile = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="A YAML file of settings.")]
Assignments = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting. Repeatable.")]


def _settings(config: Path | None, assignments: list[str] | None, no_ranker: bool, **flags: object) -> "Settings":
    from blade_jobs.settings import load_settings

    return load_settings(config, assignments or [], flags | {"ranker.enabled": False if no_ranker else None})


def _print_version(asked: bool) -> None:
    if asked:
        print(f"blade {__version__}")
        raise typer.Exit


@app.callback()
def blade(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Turn a directed graph into top-k recommendation tables.

    Exit status: 0 done, 2 bad input or settings, 1 anything else.
    """


@app.command()
def run(
    edges: Edges,
    out: Out,
    k: K = None,
    known: Known = None,
    as_of: AsOf = None,
    model: Model = None,
    no_ranker: NoRanker = False,
    config: ConfigFile = None,
    assignments: Assignments = None,
) -> None:
    """Build every item's list, and publish the table."""
    with guarded() as progress:
        settings = _settings(config, assignments, no_ranker, k=k, known=known, as_of=as_of, model=model)

        from blade_jobs import pipeline
        from blade_jobs.commands.summary import summarize

        finished, live = pipeline.run(Location.parse(edges), Location.parse(out), settings, progress)
        progress.say(summarize(finished, live), sys.stdout)


@app.command()
def evaluate(
    edges: Edges,
    test: Annotated[
        str | None, typer.Option(metavar="PATH", help="Test on these edges, and train on all others.")
    ] = None,
    part: Annotated[Literal["test", "valid"], typer.Option(help="Use `valid` while choosing settings.")] = "test",
    ablate: Annotated[bool, typer.Option("--ablate", help="Also measure what each feature group adds.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")] = False,
    work: Annotated[str | None, typer.Option(metavar="DIR", help="For scratch files that executors can reach.")] = None,
    known: Annotated[
        str | None, typer.Option(metavar="keep|exclude", help="Changes nothing: both protocols are reported.")
    ] = None,
    as_of: AsOf = None,
    model: Model = None,
    no_ranker: NoRanker = False,
    config: ConfigFile = None,
    assignments: Assignments = None,
) -> None:
    """Hold edges out, and measure how well the model and some simple methods predict them."""
    with guarded() as progress:
        settings = _settings(config, assignments, no_ranker, known=known, as_of=as_of, model=model)

        from blade_jobs.commands.scorecard import scorecard
        from blade_jobs.evaluation.evaluate import evaluate

        test_path, work_path = (None if path is None else Location.parse(path) for path in (test, work))
        result = evaluate(Location.parse(edges), test_path, part, work_path, settings, progress, ablate)
        print(json.dumps(result, indent=2) if as_json else scorecard(result))


@app.command()
def score(
    out: Out,
    pairs: Annotated[str, typer.Option(metavar="PATH", help="The pairs, with the columns that the run's edges had.")],
    to: Annotated[str, typer.Option(metavar="PATH", help="The Parquet file to write.")],
    assignments: Assignments = None,
) -> None:
    """Give each pair a link score, and the probability that its link points forward."""
    with guarded() as progress:
        from blade_jobs.scoring import score

        summary = score(
            Runs(Location.parse(out)), Location.parse(pairs), Location.parse(to), assignments or [], progress
        )
        progress.say(summary, sys.stdout)


@app.command()
def show(
    item: Annotated[str, typer.Argument(help="An item's id.")],
    out: Out,
    k: Annotated[int | None, typer.Option("-k", min=1, help="Print only the first rows.")] = None,
) -> None:
    """Print an item's list from the live run."""
    with guarded():
        from blade_jobs.commands.show import show

        show(Runs(Location.parse(out)).live(), item, k)


@app.command()
def sample(folder: Annotated[str, typer.Argument(metavar="DIR", help="Where to write it.")]) -> None:
    """Write the co-purchases of a generated shop, to try BLADE on."""
    with guarded():
        from blade_jobs.commands.shop import write_shop

        print(f"Wrote {write_shop(Location.parse(folder))}")


@app.command()
def submit_script() -> None:
    """Print the path of the script to give to spark-submit."""
    print(Path(__file__).parents[1] / "__main__.py")


def main() -> None:
    app(prog_name="blade")
