"""`python -m blade_jobs`, and the script that an installed copy gives to spark-submit."""

from blade_jobs.commands.cli import main

if __name__ == "__main__":
    main()
