# yaml-language-server: $schema=./hermes.config.schema.json
# Every key is optional. The commented ones show their defaults, or an example.

timezone: UTC # for weeks, and for declared times that name no zone

shared_state:
  # source: .hermes/state/*.yml   # a glob or a list; *.yaml and *.json count too
  # merged: .hermes/STATE.md
  # worktrees: false              # true: all git worktrees use the main one's state
  # expect_every: { docs: 2h }    # an agent that is silent for longer is overdue
  merge_strategy: field_union # the newest value of each field wins
  fields: # rules by path: * is one key, ** any depth
    current_run: per_agent # each agent has a run of its own
    # progress.*: sum             # also: union, max, min, whole, newest
    # release: { owner: deployer }

# reports:
#   source: agents/*/reports      # the * is the agent
#   merged: merged/weekly

# path_leasing:
#   enabled: true
#   lease_dir: .hermes/leases/
#   default_ttl: 300
#   conflict_strategy: wait       # or fail

# rate_limits:
#   github: { rate: 15, capacity: 30 } # tokens a second; starts full

# coordination:                   # leases, claims and buckets in Redis, for several hosts
#   url: redis://localhost:6379   # or HERMES_STATE_REDIS_URL, to keep a password out of git
#   namespace: my-project
