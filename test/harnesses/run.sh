#!/usr/bin/env bash
# Installs the pinned programs, and runs their tests in a network namespace that has loopback alone.
set -euo pipefail
cd "$(dirname "$0")"

as_root=()
((EUID == 0)) || as_root=(--user --map-root-user)
if ! unshare "${as_root[@]}" --net ip link set lo up; then
  echo 'SKIPPED: the harness tests, which need unshare, ip and a network namespace' >&2
  [[ -z "${CI:-}" ]]
  exit
fi
[[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --no-audit --no-fund
exec unshare "${as_root[@]}" --net sh -c 'ip link set lo up && exec ../../node_modules/.bin/vitest run "$@"' sh "$@"
