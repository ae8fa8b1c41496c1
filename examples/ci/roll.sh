#!/bin/sh
# Rolls the node groups of the Pulumi project in the current folder, a stage at a time.
#
#   roll.sh preview   fails if the roll would stop, or cannot be foreseen
#   roll.sh canary    previews, then drains CANARY_NODES nodes of each group (default 1)
#   roll.sh finish    previews, then drains the rest and deletes the old groups
#
# Further arguments, such as --stack, go to pulumi. The program must take drain.pauseAfter
# from the configuration key pauseAfter. On success, standard output is one word: ready,
# paused, postponed or done. Reports are kept under REPORTS (default eksroll-reports).
set -eu

stage=${1:-}
case $stage in
preview | canary) pause_after=${CANARY_NODES:-1} ;;
finish) pause_after=1000000 ;; # more nodes than any group has
*)
	echo "usage: roll.sh preview|canary|finish [pulumi flags]" >&2
	exit 2
	;;
esac
shift

mkdir -p "${REPORTS:=eksroll-reports}"
REPORTS=$(CDPATH='' cd -- "$REPORTS" && pwd)

# Each command gets a new folder, so that no earlier report is taken for its own.
run_pulumi() {
	latest=$(mktemp -d "$REPORTS/$stage-$1.XXXXXX") || exit
	EKSROLL_REPORT=$latest pulumi --non-interactive "$@" --config "pauseAfter=$pause_after" >&2
}

# Runs jq on the list of the last command's reports, which may be empty.
query() {
	find "$latest" -name '*.json' -exec cat {} + | jq --slurp --raw-output "$@"
}

# A pause fails the update, as any error does. Only the reports tell the two apart.
paused() {
	query --exit-status '
		all(.formatVersion == 1)
		and any(.outcome == "paused")
		and all(.outcome | IN("none", "deferred", "waiting", "rolling", "done", "paused"))' >/dev/null
}

summarize() {
	query '.[] | select(.outcome != "none")
		| "\(.component): \(.outcome), \(.nodes.drained) nodes drained, \(.nodes.left) left",
		  (.blockers[] | "  [\(.code)] \(.object): \(.reason). \(.remedy)")' >&2
}

succeed() {
	summarize
	echo "$1"
	exit 0
}

fail() {
	summarize
	echo "$1" >&2
	exit 1
}

export EKSROLL_STRICT_PREVIEW=1
run_pulumi preview "$@" || fail "The preview failed, so nothing was changed."
if [ "$stage" = preview ]; then
	succeed ready
elif run_pulumi up --yes --skip-preview "$@"; then
	if query --exit-status 'any(.outcome | IN("deferred", "waiting"))' >/dev/null; then
		succeed postponed
	fi
	succeed "done"
elif [ "$stage" = canary ] && paused; then
	succeed paused
fi
fail "The update failed."
