package git

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Incoming returns the files below dir that tip has changed since it parted from HEAD. nil is deleted.
func (r *Repo) Incoming(tip, dir string) (map[string][]byte, error) {
	from, err := r.MergeBase("HEAD", tip)
	if err != nil {
		from = "HEAD" // A shallow clone may not reach back that far.
	}

	deltas, err := r.deltas(from, tip, dir)
	if err != nil {
		return nil, err
	}

	files := map[string][]byte{}
	blobOf := map[string]string{}
	for _, d := range deltas {
		files[d.path] = nil
		if d.new.isFile() {
			blobOf[d.path] = d.new.id
		}
	}

	blobs, err := r.Blobs(slices.Collect(maps.Values(blobOf)), math.MaxInt)
	if err != nil {
		return nil, err
	}

	for path, id := range blobOf {
		files[path] = blobs[id]
	}
	return files, nil
}

// Born returns when each file below dir was first committed. Commits of one second keep their order.
func (r *Repo) Born(dir string, tips ...string) (map[string]time.Time, error) {
	// A commit's time is marked with a slash, with which no path begins.
	options := []string{
		"log", "-z", "--reverse", "--no-renames", "--no-show-signature", "--diff-filter=A", "--name-only", "--format=/%at",
	}
	out, err := r.run(slices.Concat(options, tips, []string{"--", dir})...)
	if err != nil {
		return nil, err
	}

	born := map[string]time.Time{}
	var when time.Time
	for i, field := range splitNUL(out) {
		field = strings.TrimPrefix(field, "\n")
		if stamp, isTime := strings.CutPrefix(field, "/"); isTime {
			seconds, _ := strconv.ParseInt(stamp, 10, 64)
			when = time.Unix(seconds, int64(i))
		} else if _, known := born[field]; !known {
			born[field] = when
		}
	}
	return born, nil
}

// History returns every path that the commits after base touch, and visits the lines that they add.
func (r *Repo) History(base, head string, visit func(path string, line int, text string)) ([]string, error) {
	_, err := r.exec(call{stdout: addedLines(visit)}, "log", "--format=", "-p", "-U0", "--no-color", "--no-ext-diff",
		"--src-prefix=a/", "--dst-prefix=b/", Range(base, head), "--")
	if err != nil {
		return nil, err
	}

	return r.Log("", "--name-only", "--no-renames", "--diff-merges=first-parent", Range(base, head))
}

// Log returns one line in git's pretty format for each commit that the arguments select, newest first.
func (r *Repo) Log(format string, args ...string) ([]string, error) {
	options := []string{"log", "-z", "--no-show-signature", "--format=" + format}
	out, err := r.run(slices.Concat(options, args, []string{"--"})...)
	return splitNUL(out), err
}

// Range selects the commits after base, up to head.
func Range(base, head string) string {
	if base == "" {
		return head
	}
	return base + ".." + head
}
