#!/usr/bin/env bash
# With no arguments: run the generated shop, and print a few lists. With arguments: `blade ARGS...`.
set -euo pipefail
ROOT=$(cd "$(dirname "$(readlink -f "$0" 2>/dev/null || echo "$0")")" && pwd)
source "$ROOT/scripts/environment.sh"

if (($#)); then
  exec blade "$@"
fi

blade sample "$ROOT/demo"
blade run --edges "$ROOT/demo/edges.parquet" --out "$ROOT/demo/out"
for item in "Aurora Phone Pro" "Aurora Phone Case" "Fjord Tent Mini"; do
  echo
  blade show "$item" --out "$ROOT/demo/out" -k 12
done
