# Save as .github/workflows/state.yml, in a project set up with "hermes-state init --branches" that
# has hermes-state among its npm dependencies. Pull requests preview; main publishes.
name: state
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read

jobs:
  preview:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # commit times date the changes that history lacks
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci
      - run: node_modules/.bin/hermes-state conflicts # add --fail-on-conflict to block them

  publish:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    concurrency: state
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci
      - run: node_modules/.bin/hermes-state merge
      - name: Commit the history, and put the outputs on the branch "state"
        run: |
          git config user.name github-actions
          git config user.email github-actions@users.noreply.github.com
          git add .hermes/history
          git diff --cached --quiet || git commit -m "Record state history"
          git pull --rebase
          git push
          git add --force .hermes/STATE.md merged/weekly
          git commit -m "Publish state"
          git push --force origin HEAD:refs/heads/state
