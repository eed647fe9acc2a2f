package launch

import "github.com/mpjgo/mpj/runtime/internal/agent"

// These scripts bring an agent to a host, and become it (protocol_doc.go). They hold none of the user's text,
// and neither a line break, a backslash nor a "!" outside stepScript, so that csh and fish pass them to sh unchanged.
// The launcher sends nothing after a file until it is answered, so it does not matter how far head reads ahead.

// cacheScript sets c to a folder that only the user can enter, and that is not mounted noexec. Then, for
// the file f of n bytes, cached tests whether it is there, and store takes it from standard input.
const cacheScript = `u=$(id -u); c=; ` +
	`runs() { t=$(mktemp "$1/part.XXXXXX") || return 1; chmod 700 "$t"; "$t" 2>/dev/null; s=$?; rm -f "$t"; return $s; }; ` +
	`for d in "${MPJ_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}}/mpjrun" "${TMPDIR:-/tmp}/mpjrun-$u"; do ` +
	`(umask 077; mkdir -p "$d") 2>/dev/null; ` +
	`if [ -w "$d" ] && [ -n "$(find "$d" -prune -type d -user "$u" -perm -700 "(" -perm -020 -o -perm -002 -o -print ")")" ] && runs "$d"; ` +
	`then c=$(cd "$d" && pwd); break; fi; done; ` +
	`[ -n "$c" ] || fail "no folder that only you can write and that is not mounted noexec: set MPJ_CACHE on the host"; ` +
	agent.EnvCache + `="$c"; export ` + agent.EnvCache + `; ` +
	`size() { [ -x "$1" ] && [ $(wc -c <"$1") -eq "$n" ]; }; ` +
	`cached() { size "$f" && { touch -c "$f"; true; }; }; ` +
	`store() { t=$(mktemp "$c/part.XXXXXX") && head -c "$n" >"$t" && chmod 700 "$t" && size "$t" || ` +
	`{ rm -f "$t"; fail "cannot store a program in $c and run it: free some space, raise ulimit -f, or set MPJ_CACHE on the host"; }; ` +
	`ln "$t" "$f" 2>/dev/null || size "$f" || mv -f "$t" "$f"; rm -f "$t"; }; `

// bootstrap is the one command that ssh runs.
const bootstrap = `exec sh -c 'fail() { echo "$*" >&2; exit 1; }; ` + cacheScript +
	`echo; echo "` + hostLine + `$(uname -sm)"; read h n ` + agent.EnvKey + ` || exit 1; export ` + agent.EnvKey + `; f="$c/$h"; ` +
	`cached || { echo ` + needLine + `; store; }; exec "$f"'`

// The lines with which the scripts speak.
const (
	hostLine   = "MPJ-HOST "
	needLine   = "MPJ-NEED"
	terminated = "it got SIGTERM"
)

// stepScript runs on every node of an srun. All get the same input, so each answers every order, with its name.
const stepScript = `unset SLURM_EXTERNAL_LAUNCHER; ` + agent.EnvNode + `=$SLURMD_NODENAME; export ` + agent.EnvNode + `; ` +
	`say() { echo; echo "` + agent.NodeLine + `$SLURMD_NODENAME $*"; }; fail() { say "` + agent.Failed + `$*"; exit 1; }; ` +
	`trap 'fail "` + terminated + `"' TERM; trap '' USR1 USR2; ` + cacheScript +
	`p=$(uname -sm); say "$p"; while read order bytes hash platform; do case $order in ` +
	`offer) need=; if [ "$platform" = "$p" ]; then f="$c/$hash"; n=$bytes; cached || need=` + needLine + `; fi; say "${need:-ok}";; ` +
	`take) if [ -n "$need" ]; then store; else head -c "$bytes" >/dev/null; fi; say ok;; ` +
	`run) exec "$f";; esac; done`
