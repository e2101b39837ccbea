#!/bin/sh
# Shares one backlog among workers in clones of their own: parallel.sh GIT-URL [WORKERS]
# For machines that each have a clone at ~/project, the line is:
#   parallel --nonall --tag --sshlogin host1,host2 loopty -C project ship --all --merge when-green
set -eu
export URL="${1:?usage: parallel.sh GIT-URL [WORKERS]}"

# shellcheck disable=SC2016 # Each worker's shell expands $URL.
seq "${2:-4}" | parallel --jobs 0 --tag --line-buffer \
	'[ -d worker-{} ] || git clone -q "$URL" worker-{} && loopty -C worker-{} ship --all --merge when-green'
