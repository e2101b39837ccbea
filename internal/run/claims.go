package run

import (
	"path/filepath"

	"loopty/internal/git"
)

// ClaimRefs is where the claims on backlog items are, each under its item's key.
const ClaimRefs = "refs/loopty-claims/"

// ItemBranch names the branch, and so the run, of the item with that key.
func ItemBranch(key string) string { return "loop/" + key }

// SupersededRef keeps a clone's work on an item that another worker has done again.
func SupersededRef(key string) string { return Run{Folder: key}.Ref("superseded") }

// WorkerFile holds the name by which a clone claims items.
func WorkerFile(repo *git.Repo) string { return filepath.Join(repo.CommonDir, "loopty", "worker") }

// ItemLock is held by the process of a clone that is shipping the item with that key.
func ItemLock(repo *git.Repo, key string) string {
	return filepath.Join(repo.CommonDir, "loopty", "ship-"+key+".lock")
}
