package e2e

import (
	"fmt"
	"strings"
	"testing"

	"loopty/e2e/forgetest"
)

// showJobs has every poll from now on give these jobs.
func (h *hub) showJobs(jobs ...forgetest.Job) {
	h.Do(func() { h.CI = func(*forgetest.Issue) []forgetest.Job { return jobs } })
}

// canceledJob was canceled for this reason.
func canceledJob(why string) forgetest.Job {
	//nolint:misspell // GitHub's spelling.
	return forgetest.Job{Name: "test", Conclusion: "CANCELLED", Annotation: why, Log: "=== RUN TestThatHangs"}
}

const outOfTime = "The job has exceeded the maximum execution time of 10m0s"

// ciCases are about what counts as green.
var ciCases = hubCases{
	"a flaky job is run again when its run has ended, and no agent is paid": func(_ *testing.T, h *hub) {
		h.CI = func(p *forgetest.Issue) []forgetest.Job {
			switch {
			case h.Reruns > 0:
				return []forgetest.Job{greenJob}
			case p.Looks < 4:
				return []forgetest.Job{redJob, runningJob}
			}
			return []forgetest.Job{redJob}
		}

		h.ship(0)
		h.wantEffects("label push open rerun Ready merge unlabel delete")
		h.wantCalls("work")
	},
	"each job of a red matrix shows its failure, however much is printed after it": func(t *testing.T, h *hub) {
		var jobs []forgetest.Job
		for n := range 6 {
			log := fmt.Sprintf("--- FAIL: Test%d\n", n) + strings.Repeat("another test's chatter\n", 1000) + redLog
			jobs = append(jobs, forgetest.Job{Name: fmt.Sprint("test ", n), Conclusion: "FAILURE", Log: log})
		}
		h.showJobs(jobs...)
		h.ship(2, "--max-ci-fixes=1")

		prompt := h.read("../prompt")
		mustContain(t, prompt, "\n--- FAIL: Test0", "\n--- FAIL: Test5", "the assertion that failed")
		if strings.Contains(prompt, "container") {
			t.Errorf("the runner's clean-up reached the agent:\n%s", prompt)
		}
		mustContain(t, h.sh(`cat "$(sed -n 's/.*whole log is in \(.*\)]/\1/p' ../prompt | head -1)"`), "Test0")
	},
	"a job that ran out of time has failed, and one that a person canceled has not": func(t *testing.T, h *hub) {
		h.showJobs(canceledJob("The run was canceled by @maintainer."))
		mustContain(t, h.ship(1), "is parked: CI was canceled")
		h.wantCalls("work")

		h.showJobs(canceledJob(outOfTime))
		mustContain(t, h.ship(2, "--max-ci-fixes=1"), "test failed, and is run once more")
		mustContain(t, h.read("../prompt"), outOfTime, "TestThatHangs")
	},
	"a canceled job has failed if the token is not told why": func(t *testing.T, h *hub) {
		h.NoCheckRuns = true
		h.showJobs(canceledJob(outOfTime))
		mustContain(t, h.ship(2, "--max-ci-fixes=1"), "is run once more")
		mustContain(t, h.read("../prompt"), "TestThatHangs")
	},
	"a later run that passed supersedes a failure, and one that was skipped does not": func(t *testing.T, h *hub) {
		h.Forbidden = []string{"POST /actions"}
		h.showJobs(redJob, forgetest.Job{Name: "test", Conclusion: "SKIPPED", Run: 1})
		mustContain(t, h.ship(2, "--max-ci-fixes=0"), "would not run test again", "is parked: CI failed: test")

		h.showJobs(redJob, forgetest.Job{Name: "test", Conclusion: "SUCCESS", Run: 1})
		h.ship(0)
		h.wantCalls("work")
	},
	"a red check that the token cannot see is not merged": func(t *testing.T, h *hub) {
		h.NoCheckRuns = true
		h.Forbidden = []string{"GET /commits/"}
		h.showJobs(greenJob, forgetest.Job{Name: "scan", Conclusion: "FAILURE", App: "scanner"})
		mustContain(t, h.ship(75, "--no-watch"), "a check that this token may not read")

		h.Do(func() { h.Protected = true })
		mustContain(t, h.ship(1, "--no-watch", "--merge=auto"), "the forge's own rules")
		h.wantEffects("label push open Ready")

		h.Do(func() { h.Protected = false })
		h.showJobs(greenJob, forgetest.Job{Name: "scan", Conclusion: "SUCCESS", App: "scanner"})
		h.ship(0)
	},
	"doctor names the permissions that the token lacks": func(t *testing.T, h *hub) {
		mustContain(t, h.loopty(0, "doctor"), "it has the permissions that ship needs")

		h.Do(func() { h.NoCheckRuns = true })
		mustContain(t, h.loopty(0, "doctor"), "cannot read other apps' check runs")

		h.Do(func() { h.Forbidden = []string{"GET /commits/", "POST /pulls"} })
		mustContain(t, h.loopty(1, "doctor"), "lacks Pull requests: write, Commit statuses: read")
		h.wantEffects("")
	},
	"jobs that wait for a person end the draft, and can be ignored": func(t *testing.T, h *hub) {
		h.showJobs(greenJob,
			forgetest.Job{Name: "policy-bot: main", State: "PENDING", Log: "0/1 rules approved"},
			forgetest.Job{Name: "deploy", Conclusion: "ACTION_REQUIRED"})
		mustContain(t, h.ship(1, "--no-watch"), "CI waits for a person: policy-bot", h.URL+"/jobs/deploy")
		h.wantEffects("label push open Ready")

		mustContain(t, h.ship(1, "--no-watch", "--ignore-check=*"), "no CI ran")
		h.ship(0, "--ignore-check=policy-bot*", "--ignore-check=deploy")
	},
	"a status that stays pending without saying why ends the draft in time": func(t *testing.T, h *hub) {
		h.showJobs(greenJob, forgetest.Job{Name: "gatekeeper", State: "PENDING"})
		mustContain(t, h.ship(75, "--no-watch", "--ci-start=0"), "CI is running: gatekeeper")
		h.wantEffects("label push open Ready")
	},
}
