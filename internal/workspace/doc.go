// Package workspace keeps a run's checkout right: it knows whose files are whose, and it pins, commits and restores.
//
// Three trees describe a checkout. The head's tree is what the branch holds. The base is the last tree that was
// accepted, which is the head's except under --no-commit. The working tree is the files as they are, less the user's
// own and .loopty/. Where it differs from the base, work is being carried.
//
// The package holds these rules, and e2e/sequence_test.go checks the first six after every step of random sequences.
//
//  1. loopty overwrites nothing that it has no copy of. A tree is pinned before its files are put back, and whatever
//     else stands in the way is moved aside. A command that says it changed nothing changed nothing (restore.go).
//  2. The user's files stay the user's, wherever an agent moves them. They are written down and copied before any
//     agent starts. They enter no commit and no pin, and a loss is reported with the command that makes it good
//     (theirs.go).
//  3. A commit holds what the agent changed and nothing else. Every scan starts from git's own index, and what was
//     uncommitted at the start is either recorded as carried work or is the user's (open.go, snapshot.go).
//  4. A person's commits and pulls stay on the branch, whenever they are made. The reflog says who moved the branch.
//     A commit that was pushed is never taken off it in silence (history.go).
//  5. What lands is the tree that was judged, and it went through the user's hooks (land.go).
//  6. The same command always goes on. Each step that a kill could leave half done is written down first, and the
//     next invocation finishes it (recover.go, restore.go).
//  7. A worktree behaves like the checkout, with the same hooks and submodules (place.go, worktree.go).
//  8. An agent's push fails, and a ref that it deletes is pinned. What else it does beyond the files, such as a stash,
//     is said in one warning each. Package conduct holds this rule.
package workspace
