# shellcheck shell=sh
# Shared by the scripts here and in deploy/. The caller sets $root to the checkout.
: "${root:?}"

fail() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 2
}

find_python() {
    if [ -n "${PYTHON:-}" ]; then set -- "$PYTHON"; else set -- python3 python3.14 python3.13 python3.12 python3.11; fi
    for python; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    done
    fail "retentiond needs Python 3.11 or later, and $1 is $("$1" --version 2>/dev/null || echo missing); name one in \$PYTHON"
}

# make_venv FOLDER: keeps one that works, and replaces one that is half made or whose Python is gone.
make_venv() {
    "$1/bin/python" -c 'import pip' 2>/dev/null && return
    find_python
    "$python" -c 'import ensurepip, venv' 2>/dev/null ||
        fail "$python has no venv module; on Debian and Ubuntu, run: apt-get install python3-venv"
    "$python" -m venv --clear "$1"
}

# pip_install VENV ARGUMENT...: says nothing unless it fails.
pip_install() {
    pip_python=$1/bin/python
    shift
    said=$("$pip_python" -m pip install --quiet --disable-pip-version-check "$@" 2>&1 </dev/null) ||
        fail "pip could not install retentiond:
$said"
}

# set_up EXTRA: installs the checkout into .venv, unless it is there and neither moved nor changed its dependencies.
set_up() {
    make_venv "$root/.venv"
    wanted="$root $(cksum <"$root/pyproject.toml")"
    receipt=$root/.venv/installed${1:+-$1}
    [ "$(cat "$receipt" 2>/dev/null)" = "$wanted" ] && return
    echo "Installing into $root/.venv, once." >&2
    pip_install "$root/.venv" --editable "$root${1:+[$1]}"
    printf '%s\n' "$wanted" | tee "$receipt" >"$root/.venv/installed"
}
