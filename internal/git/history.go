package git

import (
	"cmp"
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
	out, err := r.run("diff-tree", "-r", "-z", "--no-renames", from, tip, "--", dir)
	files := map[string][]byte{}
	blobOf := map[string]string{}
	for pair := range slices.Chunk(splitNUL(out), 2) {
		// The fields are two modes, two blobs and a letter.
		if fields := strings.Fields(pair[0]); strings.HasPrefix(fields[1], "100") {
			blobOf[pair[1]] = fields[3]
		} else {
			files[pair[1]] = nil
		}
	}
	blobs, failed := r.Blobs(slices.Collect(maps.Values(blobOf)), math.MaxInt)
	for path, id := range blobOf {
		files[path] = blobs[id]
	}
	return files, cmp.Or(err, failed)
}

// Born returns when each file below dir was first committed. Commits of one second keep their order.
func (r *Repo) Born(dir string, tips ...string) (map[string]time.Time, error) {
	out, err := r.run(slices.Concat([]string{"log", "-z", "--reverse", "--no-renames", "--no-show-signature", "--diff-filter=A", "--name-only", "--format=/%at"}, tips, []string{"--", dir})...)
	born := map[string]time.Time{}
	var when time.Time
	for i, field := range splitNUL(out) {
		field = strings.TrimPrefix(field, "\n")
		if stamp, ok := strings.CutPrefix(field, "/"); ok {
			seconds, _ := strconv.ParseInt(stamp, 10, 64)
			when = time.Unix(seconds, int64(i))
		} else if _, known := born[field]; !known {
			born[field] = when
		}
	}
	return born, err
}

// History returns every path that the commits after base touch, and visits the lines that they add.
func (r *Repo) History(base, head string, visit func(path string, line int, text string)) ([]string, error) {
	if _, err := r.exec(call{stdout: addedLines(visit)}, "log", "--format=", "-p", "-U0", "--no-color", "--no-ext-diff",
		"--src-prefix=a/", "--dst-prefix=b/", Range(base, head), "--"); err != nil {
		return nil, err
	}
	return r.Log("", "--name-only", "--no-renames", "--diff-merges=first-parent", Range(base, head))
}

// Log returns one line in git's pretty format for each commit that the arguments select, newest first.
func (r *Repo) Log(format string, args ...string) ([]string, error) {
	out, err := r.run(append(append([]string{"log", "-z", "--no-show-signature", "--format=" + format}, args...), "--")...)
	return splitNUL(out), err
}

// Range selects the commits after base, up to head.
func Range(base, head string) string {
	if base == "" {
		return head
	}
	return base + ".." + head
}
