package check

import (
	"loopty/internal/check/secret"
	"loopty/internal/config"
	"loopty/internal/git"
	"loopty/internal/stage"
)

// Configured returns the model-free checks that the settings ask for, the quick ones first.
func Configured(tools stage.Commander, repo *git.Repo, s config.Checks) []stage.Check {
	checks := Scans(repo, s)
	for _, line := range s.Verify {
		checks = append(checks, Command(VerifyName, tools, line, s.Retries))
	}
	return checks
}

// Scans returns those of them that only read the change.
func Scans(repo *git.Repo, s config.Checks) []stage.Check {
	var checks []stage.Check
	if len(s.Protect) > 0 {
		checks = append(checks, Protect(s.Protect))
	}
	checks = append(checks, Bulk(repo))
	if !s.NoSecretCheck {
		checks = append(checks, secret.Check(repo, s.AllowSecret...))
	}
	return append(checks, Conflicts(repo))
}

// blobsOf lists both versions of each file.
func blobsOf(files []stage.File) []string {
	var ids []string
	for _, file := range files {
		ids = append(ids, file.OldBlob, file.Blob)
	}
	return ids
}

// undiffed reports whether git shows no lines for a changed file, as for UTF-16 or one that is marked binary or -diff.
func undiffed(file stage.File) bool {
	return file.Insertions+file.Deletions == 0 && file.Blob != file.OldBlob
}
