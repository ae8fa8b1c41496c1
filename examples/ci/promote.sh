#!/bin/sh
# Takes an AMI release through some stacks, in order, and goes past none whose nodes do not run it.
#
#   promote.sh RELEASE dev staging prod
#
# The program takes releaseVersion from the configuration key `release`, and exports the group's runningRelease.
# It prints "done", or "waiting for STACK". Run it again to go on.
set -eu

release=${1:?usage: promote.sh RELEASE STACK...}
shift
for stack in "$@"; do
	pulumi config set --stack "$stack" release -- "$release"
	pulumi up --non-interactive --yes --stack "$stack" >&2
	# A roll that is deferred succeeds too.
	running=$(pulumi stack output --stack "$stack" runningRelease)
	if [ "$running" != "$release" ]; then
		echo "waiting for $stack"
		exit 0
	fi
done
echo "done"
