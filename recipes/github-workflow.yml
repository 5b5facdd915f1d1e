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
      # Add --fail-on-conflict to block a pull request that brings a new one.
      - run: node_modules/.bin/hermes-state conflicts --into "origin/$GITHUB_BASE_REF"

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
      - name: Merge the newest main, and put the outputs and their history on the branch "state"
        run: |
          git config user.name github-actions
          git config user.email github-actions@users.noreply.github.com
          git pull --ff-only origin main
          # With a broken file, the other agents are still published.
          node_modules/.bin/hermes-state merge || status=$?
          git add .hermes/history
          git diff --cached --quiet || git commit -m "Record state history"
          git add --force .hermes/STATE.md
          if [ -d merged/weekly ]; then git add --force merged/weekly; fi
          git commit -m "Publish state"
          git push --force origin HEAD:refs/heads/state
          # If main is protected or has moved on, its commits date the changes until history gets there.
          git push origin HEAD~:refs/heads/main || echo "The history was not pushed to main."
          exit "${status:-0}"
