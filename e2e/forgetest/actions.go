package forgetest

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// The REST calls on CI show the jobs of the last poll.

func (g *GitHub) listStatuses(restCall) (int, any) {
	statuses := []object{}
	for _, job := range g.jobs {
		if job.State != "" {
			statuses = append(statuses, object{"context": job.Name, "state": strings.ToLower(job.State)})
		}
	}
	return http.StatusOK, object{"state": "pending", "total_count": len(statuses), "statuses": statuses}
}

func listCheckRuns(restCall) (int, any) {
	return http.StatusOK, object{"total_count": 0, "check_runs": []object{}}
}

func listRuns(restCall) (int, any) {
	run := object{"id": 1, "name": "ci", "conclusion": "success"}
	return http.StatusOK, object{"total_count": 1, "workflow_runs": []object{run}}
}

func (g *GitHub) listJobs(restCall) (int, any) {
	jobs := []object{}
	for i, job := range g.jobs {
		if job.isAction() {
			conclusion := orNull(strings.ToLower(job.Conclusion))
			jobs = append(jobs, object{"id": g.jobID(i), "name": job.Name, "conclusion": conclusion})
		}
	}
	return http.StatusOK, object{"total_count": len(jobs), "jobs": jobs}
}

func (g *GitHub) rerun(c restCall) (int, any) {
	if slices.ContainsFunc(g.jobs, func(job Job) bool { return job.isAction() && job.Conclusion == "" }) {
		g.t.Error("a run was started again before it had ended, which GitHub refuses")
	}

	g.Reruns++
	g.effect("rerun %s", c.PathValue("id"))
	return http.StatusCreated, object{}
}

// jobLog redirects to another host name, as GitHub does.
func (g *GitHub) jobLog(c restCall) (int, any) {
	id, _ := strconv.Atoi(c.PathValue("id"))
	log := g.jobs[id%jobsPerAttempt-1].Log

	storage := strings.Replace(g.URL, "127.0.0.1", "localhost", 1) + "/storage/"
	c.w.Header().Set("Location", storage+"?log="+url.QueryEscape(log))
	return http.StatusFound, nil
}
