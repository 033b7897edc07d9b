"""BLADE every night, for Airflow 3. Copy this file to the DAGs folder, and set these Airflow Variables.

blade_command    how to start BLADE: `/opt/blade/run_pipeline.sh`, or `spark-submit FLAGS /opt/blade/jobs/submit.py`
blade_arguments  what to give `blade run`, as in `--orders /data/orders --catalog /data/catalog.csv --out /data/out`

Airflow only starts commands, so it needs none of BLADE's libraries.
"""

import shlex
import subprocess
from datetime import UTC, datetime, timedelta

from airflow.sdk import Variable, chain, dag, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

# Each task's first and last stage.
TASKS = {
    "prepare": ("ingest", "sample"),
    "train": ("embed", "check"),
    "recommend": ("recommend", "recommend"),
    "publish": ("publish", "publish"),
}
FINAL = {2: "bad input or settings", 3: "a gate refused to publish"}  # a retry would end the same way


@task(retries=2, retry_delay=timedelta(minutes=10))
def run_stages(first: str, last: str) -> None:
    # --as-of is exclusive, so the run of 3 a.m. reads up to last midnight. A run that an asset or a person
    # triggered may have no logical date.
    run = get_current_context()["dag_run"]
    day = (run.logical_date or run.run_after).date().isoformat()
    command, arguments = (shlex.split(Variable.get(name)) for name in ("blade_command", "blade_arguments"))
    status = subprocess.call([*command, "run", *arguments, "--as-of", day, "--from", first, "--until", last])
    if status in FINAL:
        raise AirflowFailException(f"BLADE exited with {status}: {FINAL[status]}")
    if status:
        raise RuntimeError(f"BLADE exited with {status}")


@dag(schedule="0 3 * * *", start_date=datetime(2025, 1, 1, tzinfo=UTC), catchup=False, max_active_runs=1)
def blade_nightly() -> None:
    chain(*(run_stages.override(task_id=name)(*stages) for name, stages in TASKS.items()))


blade_nightly()
