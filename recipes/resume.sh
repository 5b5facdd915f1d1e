#!/bin/sh
# Usage: resume.sh COMMAND...
# Runs COMMAND for batches 1 to 5. After a failure or a crash, it goes on where it stopped.
set -eu
export HERMES_STATE_AGENT=importer

# Exit 1 means that there is no checkpoint yet. Any other failure must not restart the work.
last=$(hermes-state get checkpoint --agent importer 2>/dev/null) || {
  [ $? = 1 ] || exit 2
  last=0
}

for batch in $(seq $((last + 1)) 5); do
  # The claim covers a crash between the work and its checkpoint.
  hermes-state once "import-batch-$batch" -- "$@" "$batch"
  hermes-state set "checkpoint=$batch"
done
