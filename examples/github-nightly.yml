# Copy to .github/workflows/. Commit .loopty/prompt.md and .loopty/config.yaml, then set the secret
# ANTHROPIC_API_KEY and the variable LOOPTY_SOURCE, a git URL of loopty's source.
# The journal is committed beside the work, so each night's fresh clone has the loop's memory.
name: loopty nightly

on:
  schedule:
    - cron: "30 1 * * *"
  workflow_dispatch:

concurrency: loopty-nightly

permissions:
  contents: write

jobs:
  loop:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    env:
      BRANCH: loopty/nightly
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false # The agent has no need to push.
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
      - name: Go on from last night
        id: branch
        run: |
          git config user.name loopty
          git config user.email loopty@example.com
          git switch "$BRANCH" || git switch -c "$BRANCH"
      - name: Run the loop
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        # The runner's tree is gone by tomorrow, so failing work is reverted and not carried.
        # The workflow's token may not push a change to a workflow, and one such edit would lose the night's work.
        run: loopty -n 5 --max-cost 10 --max-time 2h --max-wait 30m --track-journal --on-fail revert --protect '.github/workflows/**'
      - name: Push the work and the journal
        if: ${{ always() && steps.branch.outcome == 'success' }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          git push origin "$BRANCH"
          loopty report >>"$GITHUB_STEP_SUMMARY"
