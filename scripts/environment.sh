# Sourced by run_pipeline.sh and run_tests.sh, which set ROOT to the checkout.
# Checks Python and Java, builds .venv unless it is up to date, and activates it.

fail() {
  printf 'error: %s\n       %s\n' "$1" "$2" >&2
  exit 1
}

install_hint() { # the package's name for apt, dnf and brew
  if command -v brew >/dev/null; then
    echo "Install it with: brew install $3"
  elif command -v dnf >/dev/null; then
    echo "Install it with: sudo dnf install $2"
  else
    echo "Install it with: sudo apt-get install $1"
  fi
}

check_java() {
  local said pattern='version "([0-9]+)'
  said=$("${JAVA_HOME:+$JAVA_HOME/bin/}java" -version 2>&1) || said=""
  [[ $said =~ $pattern ]] && ((BASH_REMATCH[1] >= 17)) ||
    fail "Java 17 or later was not found${JAVA_HOME:+ in JAVA_HOME ($JAVA_HOME)}." \
      "$(install_hint openjdk-17-jre-headless java-17-openjdk-headless openjdk@17)"
}

find_python() {
  local name
  for name in ${PYTHON:-} python3 python3.11 python3.12 python3.13 python3.14; do
    if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$name"
      return
    fi
  done
  fail "Python 3.11 or later was not found." "$(install_hint 'python3.11 python3.11-venv' python3.11 python@3.11)"
}

recipe() { # what .venv was built from
  echo "$ROOT"
  cat "$ROOT/setup.cfg" "$ROOT/constraints.txt"
}

is_built() {
  [[ -x $ROOT/.venv/bin/python && -f $ROOT/.venv/recipe && $(recipe) == "$(<"$ROOT/.venv/recipe")" ]]
}

build() {
  local python log="$ROOT/.venv/setup.log"
  python=$(find_python) || exit 1
  mkdir -p "$ROOT/.venv"
  exec 9>"$ROOT/.venv/setup.lock"
  if command -v flock >/dev/null; then flock 9; fi
  if ! is_built; then
    echo "Setting up $ROOT/.venv. This takes a few minutes, once." >&2
    "$python" -m venv "$ROOT/.venv" >"$log" 2>&1 ||
      fail "Python could not make a virtual environment." "$(install_hint python3-venv python3.11 python@3.11)"
    "$ROOT/.venv/bin/python" -m pip install --constraint "$ROOT/constraints.txt" --editable "${ROOT}[dev]" >"$log" 2>&1 ||
      fail "pip failed: $(grep ERROR "$log" | tail -n 1)" "The details are in $log"
    # DGL has no wheel for some platforms, and only the model blade-paper needs it.
    "$ROOT/.venv/bin/python" -m pip install --constraint "$ROOT/constraints.txt" --only-binary dgl dgl packaging >>"$log" 2>&1 ||
      echo "DGL could not be installed, so --model blade-paper will not run. See $log" >&2
    recipe >"$ROOT/.venv/recipe"
  fi
  exec 9>&-
}

check_java
is_built || build
export VIRTUAL_ENV="$ROOT/.venv" PATH="$ROOT/.venv/bin:$PATH"
