# shellcheck shell=sh disable=SC2034 # The scripts that read this file use its variables.
# Where install puts things, and uninstall finds them. $account is the Gateway's user, or empty for a user unit.

manager() {
    if [ -n "$account" ]; then systemctl "$@"; else systemctl --user "$@"; fi
}

case ${account=} in
-* | *[!A-Za-z0-9_.-]*) fail "$account is not a user name that a unit's name can hold" ;;
esac
command -v systemctl >/dev/null || fail "this machine has no systemd; see docs/deployment.md for containers"
manager_variables=$(manager show-environment) ||
    fail "cannot reach systemd; log in as the Gateway's user, not through su or sudo, or use --system USER as root"

if [ -n "$account" ]; then
    base=${DESTDIR:-}/usr/local
    units=${DESTDIR:-}/etc/systemd/system
    unit_file=retentiond@.service
    unit=retentiond@$account.service
    [ -w "$units" ] || fail "cannot write to $units; --system needs root"
else
    base=$HOME/.local
    # The manager's setting counts here, and it may differ from this shell's.
    config_home=$(printf '%s\n' "$manager_variables" | sed -n 's/^XDG_CONFIG_HOME=//p')
    units=${config_home:-$HOME/.config}/systemd/user
    unit_file=retentiond.service
    unit=$unit_file
fi
library=$base/lib/retentiond
link=$base/bin/retentiond
drop_ins=$units/$unit.d

link_is_ours() { [ "$(readlink "$link")" = "$library/retentiond" ]; }
