# Copy to .github/workflows/. Four runners share the backlog that .loopty/config.yaml names.
# Set the variable LOOPTY_SOURCE, a git URL of loopty's source, and the secrets ANTHROPIC_API_KEY and
# LOOPTY_GH_TOKEN. That token needs to write contents, issues and pull requests, and to read commit statuses and
# Actions. If it may write Actions too, failed jobs are run again before an agent is paid. `loopty doctor` tests it.
# The agent is kept out of the workflows, since pushing a change to one needs the permission Workflows as well.
# The workflow's own token will not do: its pushes start no CI.
name: loopty backlog

on:
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  ship:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        worker: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false # A token in .git/config is one that the agent can read.
      - uses: actions/setup-go@v6
        with:
          go-version: stable
      - name: Install loopty and Claude Code
        env:
          SOURCE: ${{ vars.LOOPTY_SOURCE }}
        run: |
          git clone --depth 1 "$SOURCE" "$RUNNER_TEMP/loopty"
          "$RUNNER_TEMP/loopty/install.sh"
          echo "$HOME/.local/bin" >>"$GITHUB_PATH"
          npm install -g @anthropic-ai/claude-code
          git config user.name loopty
          git config user.email loopty@example.com
      - name: Ship what is ready
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GH_TOKEN: ${{ secrets.LOOPTY_GH_TOKEN }}
        # Exit 75 leaves runs that wait for CI to the next hour's workers. Exit 1 needs a person,
        # and the next hour's workers act on an answer given on the issue or the pull request.
        run: |
          loopty ship --all --no-watch --merge when-green --max-cost 10 --max-time 90m \
            --protect '.github/workflows/**' || [ $? = 75 ]
