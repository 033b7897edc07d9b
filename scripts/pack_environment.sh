#!/usr/bin/env bash
# Pack what the executors need into an archive for spark-submit's --archives: scripts/pack_environment.sh FILE.tar.gz
# It holds BLADE and its libraries at the versions in .venv. The executors need the same Python at the same path.
set -euo pipefail
ROOT=$(cd "$(dirname "$(readlink -f "$0" 2>/dev/null || echo "$0")")/.." && pwd)
source "$ROOT/scripts/environment.sh"
(($# == 1)) && [[ $1 == *.tar.gz ]] || fail "name the archive to write." "Usage: $0 environment.tar.gz"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python -m venv --without-pip "$scratch/environment"
install() { python -m pip --python "$scratch/environment/bin/python" install --quiet "$@"; }

# From a copy, so that no build folder is left in the checkout.
mkdir "$scratch/source"
cp -R "$ROOT"/{blade_core,walk_gen,jobs,setup.cfg,pyproject.toml,README.md,LICENSE} "$scratch/source"
install --no-deps "$scratch/source"

# Only the driver trains, and Spark brings its own pyspark.
python -m pip freeze --exclude-editable >"$scratch/versions.txt"
python -c 'from importlib.metadata import requires; print(*requires("blade-recommender"), sep="\n")' |
  grep -Ev '^(torch|gensim|pyspark)|extra ==' >"$scratch/needed.txt"
install --no-warn-conflicts --constraint "$scratch/versions.txt" --requirement "$scratch/needed.txt"

tar -C "$scratch/environment" -cf - . | gzip -1 >"$scratch/packed"
mv "$scratch/packed" "$1"
echo "Wrote $1"
