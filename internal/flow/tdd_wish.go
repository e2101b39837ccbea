package flow

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"loopty/internal/cli"
	"loopty/internal/config"
	"loopty/internal/flow/ship/backlog"
	"loopty/internal/flow/tdd"
	"loopty/internal/journal"
	"loopty/internal/run"
	"loopty/internal/stage"
	"loopty/internal/text"
)

// A wish is what a test-first flow is asked for.
type wish struct {
	text string
	// source is the text by which a run of it is known again: an item's reference, or else the text itself.
	source string
}

func (w wish) isItem() bool { return w.source != w.text }

func (w wish) id(kind tdd.Kind) string { return text.Hash(string(kind) + "\n" + w.source) }

var fileName = regexp.MustCompile(`^\S+\.(md|txt|rst)$`)

// readWish takes the operands as words, a file, a backlog item or a dash for stdin.
func readWish(ctx context.Context, in *cli.Invocation) (wish, error) {
	operand := strings.Join(in.Operands, " ")
	info, err := os.Stat(operand)
	isFile := (err == nil && !info.IsDir()) || fileName.MatchString(operand)

	words := operand
	switch {
	case operand == "-":
		if words, err = in.ReadStdin(ctx); err != nil {
			return wish{}, err
		}
	case isFile:
		if words, err = text.ReadFile(operand, config.MaxGoal); err != nil {
			return wish{}, stage.Stopf(stage.Usage, "%v", err).
				Hintf("give the request in words, or as a text file of at most %d KiB", config.MaxGoal>>10)
		}
	case backlog.IsReference(operand):
		item, err := itemText(ctx, in, operand)
		return wish{text: item, source: operand}, err
	}

	words = strings.TrimSpace(words)
	if words == "" {
		return wish{}, stage.Stopf(stage.Usage, "the request is empty").Hintf("say what you want, in words or in a file")
	}
	return wish{text: words, source: words}, nil
}

// branchFor returns the branch of the run that this wish began, or else a new one.
func branchFor(p run.Project, w wish, kind tdd.Kind, named string) (string, error) {
	id := w.id(kind)
	if named != "" && !serves(p.Run(named), id) {
		return "", stage.Stopf(stage.Usage, "the run on %s was begun for another request", named).
			Hintf("repeat that request, or choose another --branch")
	}
	if named != "" {
		return named, nil
	}

	branches, err := branchesLike(p, fmt.Sprintf("loop/%s-*", kind))
	if err != nil {
		return "", err
	}
	for _, branch := range slices.Backward(branches) {
		if r := p.Run(branch); text.Exists(r.RequestFile()) && serves(r, id) && !isMerged(p, r, branch) {
			return branch, nil
		}
	}

	stem := fmt.Sprintf("loop/%s-%s", kind, shortName(w.source))
	for n, branch := 2, stem; ; n++ {
		r := p.Run(branch)
		isPushed := p.Repo != nil && p.Repo.Resolve("refs/remotes/origin/"+branch) != ""
		isFree := !slices.Contains(branches, branch) && !isPushed && !text.Exists(r.RequestFile())
		wasKilledAtOnce := !text.Exists(r.RequestFile()) && serves(r, id) && p.Repo != nil && text.Exists(p.WorktreeDir(r))
		if isFree || wasKilledAtOnce {
			return branch, nil
		}
		branch = fmt.Sprintf("%s-%d", stem, n)
	}
}

// shortName is the first few words of a request, since a run's name is typed in commands and stands in paths.
func shortName(request string) string {
	const room = 24

	words := strings.Split(text.Slug(tdd.Title(request)), "-")
	name := words[0]
	for _, word := range words[1:] {
		if len(name+"-"+word) > room {
			break
		}
		name += "-" + word
	}
	return name
}

// isMerged reports whether a run's work is in the user's checkout. The same words, such as "CI is red", are then
// a new request.
func isMerged(p run.Project, r run.Run, branch string) bool {
	log, err := journal.Read(r.JournalDir(), journal.Quietly)
	if err != nil {
		return false // The run itself will say what is wrong.
	}

	_, current := p.Repo.Head()
	return current != branch && slices.ContainsFunc(log.Entries, stage.Entry.Landed) && p.Repo.IsAncestor(branch, "HEAD")
}

func branchesLike(p run.Project, glob string) ([]string, error) {
	if p.Repo == nil {
		return nil, nil
	}
	return p.Repo.Branches(glob)
}

// serves reports whether a run was begun for the wish with that id.
// One that was killed before it could say whose it is has done nothing, and may be taken.
func serves(r run.Run, id string) bool {
	owner, _ := os.ReadFile(r.RequestFile())
	return string(owner) == id || (len(owner) == 0 && !r.HasJournal())
}
