#!/bin/sh
# Usage: cron-job.sh PR COMMAND...
# Comments on a pull request once, however many jobs try. It is silent unless something is wrong.
# The config needs a bucket named github under rate_limits.
set -eu
export HERMES_STATE_AGENT="${HERMES_STATE_AGENT:-reviewer}"
pr=$1
shift

# Out of tokens (75)? Leave it for the next run.
error=$(hermes-state rate take github --no-wait 2>&1) || {
  [ $? = 75 ] && exit 0
  echo "$error" >&2
  exit 1
}

hermes-state once --quiet "comment-pr-$pr" -- "$@"
hermes-state set "last_pr=$pr"
