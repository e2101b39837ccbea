package forgetest

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// The REST calls on CI show the jobs of the last poll, or else those of the merge queue.
// The queue's run has the id queueRun, and the ids of its jobs follow that.
const (
	queueCommit = "9999999999999999999999999999999999999999"
	queueRun    = 9000
)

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

func listRuns(c restCall) (int, any) {
	run := object{"id": 1, "name": "ci", "conclusion": "success"}
	if c.FormValue("head_sha") == queueCommit {
		run["id"] = queueRun
	}
	return http.StatusOK, object{"total_count": 1, "workflow_runs": []object{run}}
}

func (g *GitHub) listJobs(c restCall) (int, any) {
	ofRun, firstID := g.jobs, g.jobID(0)
	if c.PathValue("id") == strconv.Itoa(queueRun) {
		ofRun, firstID = g.queueJobs, queueRun+1
	}

	jobs := []object{}
	for i, job := range ofRun {
		if job.isAction() {
			conclusion := orNull(strings.ToLower(job.Conclusion))
			jobs = append(jobs, object{"id": firstID + i, "name": job.Name, "conclusion": conclusion})
		}
	}
	return http.StatusOK, object{"total_count": len(jobs), "jobs": jobs}
}

// job returns the one that a call names.
func (g *GitHub) job(c restCall) Job {
	id, _ := strconv.Atoi(c.PathValue("id"))
	if id > queueRun {
		return g.queueJobs[id-queueRun-1]
	}
	return g.jobs[id%jobsPerAttempt-1]
}

func (g *GitHub) listAnnotations(c restCall) (int, any) {
	annotations := []object{{"annotation_level": "warning", "message": "This version of an action is deprecated."}}
	if why := g.job(c).Annotation; why != "" {
		annotations = append(annotations, object{"annotation_level": "failure", "message": why})
	}
	return http.StatusOK, annotations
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
	storage := strings.Replace(g.URL, "127.0.0.1", "localhost", 1) + "/storage/"
	c.w.Header().Set("Location", storage+"?log="+url.QueryEscape(g.job(c).Log))
	return http.StatusFound, nil
}

// runnersLog is a failed step's output as the runner stores it: stamped, and followed by much of the runner's own.
func runnersLog(step string) string {
	log := step + "\n##[error]Process completed with exit code 1.\nPost job cleanup.\n" +
		strings.Repeat("ERROR: what the database's container logged\n", 2000)

	var stamped strings.Builder
	for line := range strings.Lines(log) {
		stamped.WriteString("2026-01-01T00:00:00.0000000Z " + line)
	}
	return stamped.String()
}
