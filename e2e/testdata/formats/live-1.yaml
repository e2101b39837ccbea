process:
    pid: 24340
    started: 524931
phase: work
iteration: 4
deadline: 2026-12-25T07:51:57.806044015Z
dir: /project
branch: main
goal: Lower the score.
verify:
    - test ! -f broken
pending:
    entry:
        format: 1
        iteration: 4
        timestamp: 2026-12-25-074157
        status: completed
        work_agent_exit: null
        duration_seconds: null
        files_changed: null
        insertions: null
        deletions: null
        baseline: 900
        stage: goal
        role: work
        agent: claude
        goal: 27a97c62305b
        base: 2bea3254e2c005630708356a04f2975dac283c0d
    file: 2026-12-25-074157_000004.md
    began: 2026-12-25T07:41:57.806036562Z
    before: 28a1346631ae921ee1753c0f811e9a1477c48646
    gated: true
