import hypothesis
import pytest
from typer.testing import CliRunner

from blade_jobs.commands.cli import app
from blade_jobs.spark.session import get_spark

hypothesis.settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def spark():
    session = get_spark()
    session.conf.set("spark.sql.shuffle.partitions", "2")
    return session


@pytest.fixture(scope="session")
def cli():
    """Run a `blade` command in this process, and check its exit status."""

    def call(*arguments, status=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return call


@pytest.fixture(scope="session")
def blade(spark, cli):
    """The same, on the tests' one Spark."""
    return cli


@pytest.fixture(scope="session")
def shop(blade, tmp_path_factory):
    """A folder with the generated shop, and its run under `out`."""
    folder = tmp_path_factory.mktemp("shop")
    blade("sample", folder)
    blade("run", "--edges", folder / "edges.parquet", "--out", folder / "out")
    return folder
