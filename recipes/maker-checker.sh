#!/bin/sh
# Usage: maker-checker.sh make TEXT | check
# The maker writes two files that belong together. A checker never sees one without the other.
set -eu
case $1 in
make)
  hermes-state lock draft.md --agent maker -- sh -c '
    echo "$1" | hermes-state write --quiet --force draft.md
    cksum < draft.md > draft.sum' - "$2"
  ;;
check)
  hermes-state lock draft.md --agent checker --shared -- sh -c 'cksum < draft.md | cmp - draft.sum'
  hermes-state set --agent checker draft.verdict=consistent
  ;;
esac
