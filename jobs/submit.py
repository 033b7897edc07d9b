"""The `blade` commands under Spark's launcher: spark-submit [Spark's flags] jobs/submit.py run ..."""

import sys

if __name__ == "__main__":
    try:
        from blade_jobs.commands.cli import main
    except ModuleNotFoundError as error:
        sys.exit(
            f"error: {sys.executable} has no module '{error.name}'.\n"
            "       Set PYSPARK_PYTHON to the Python that has BLADE installed, such as .venv/bin/python"
        )
    main()
