package ship

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"loopty/internal/stage"
)

// Place is the settings that say where items, claims and pull requests are.
type Place struct {
	Sources yaml.Node `flag:"sources" file:"only" help:"where the items are"`

	Address `group:"Forge"`
}

// Address is the part of a Place that has flags.
type Address struct {
	Forge string `flag:"forge" oneof:"local|github|gitea" help:"where pull requests go; by default, the remote's"`

	ForgeURL string `flag:"forge-url" arg:"URL" help:"the forge's address, if the remote's URL does not give it"`

	Repo string `flag:"repo" arg:"OWNER/NAME" help:"the repository, if the remote's URL does not give it"`

	Remote string `flag:"remote" arg:"NAME" default:"origin" help:"the git remote that holds the base branch"`

	Into string `flag:"into" arg:"BRANCH" help:"the base branch, in place of the default one"`

	Fork bool `flag:"fork" help:"keep branches and claims in your fork"`

	Trust []string `flag:"trust" arg:"LOGIN" help:"a review bot whose comments count without write access"`
}

// Settings is the settings of ship and watch.
type Settings struct {
	Flow string `flag:"flow" basic:"yes" default:"goal" oneof:"goal|spec|feature|bugfix" help:"how an item is built"`

	//nolint:lll // A tag cannot be split.
	Merge string `flag:"merge" basic:"yes" default:"manual" oneof:"manual|when-green|when-green-and-approved|auto" arg:"WHEN" help:"manual, when-green, when-green-and-approved or auto"`

	MergeMethod string `flag:"merge-method" default:"squash" oneof:"squash|merge|rebase" help:"how to merge"`

	PullSettings

	Gates []string `flag:"gate" basic:"yes" arg:"GATE" adds:"yes" help:"wait at before-pr, before-fix or before-merge"`

	NoWatch bool `flag:"no-watch" basic:"yes" help:"return instead of waiting: exit 1 for a person, 75 for CI"`

	Skills []string `flag:"skill" arg:"DIR" adds:"yes" help:"link this skill into the worktree, uncommitted"`

	RequireChecks []string `flag:"require-check" arg:"NAME" adds:"yes" help:"CI is not green until this job has passed"`

	IgnoreChecks []string `flag:"ignore-check" arg:"NAME" adds:"yes" help:"do not wait for this CI job; * is a wildcard"`

	NoCI bool `flag:"no-ci" help:"the repository has no CI, so do not wait for any"`

	CIFixes int `flag:"max-ci-fixes" default:"3" help:"fix rounds for red CI before the run parks"`

	ConflictFixes int `flag:"max-conflict-fixes" default:"3" help:"fix rounds for conflicts before the run parks"`

	ReviewFixes int `flag:"max-review-fixes" default:"5" help:"fix rounds for review comments before the run parks"`

	Poll time.Duration `flag:"poll" default:"30s" help:"the time between looks at the forge"`

	Settle time.Duration `flag:"settle" default:"30s" min:"0" help:"how long CI must stay the same to count as green"`

	CIStart time.Duration `flag:"ci-start" default:"5m" min:"0" help:"how long to wait for CI to show up"`

	CITimeout time.Duration `flag:"ci-timeout" default:"6h" help:"how long CI may run before the run parks"`

	Lease time.Duration `flag:"lease" default:"5m" help:"how long a dead worker's claim lasts"`
}

// PullSettings is the settings of any command that opens a pull request.
type PullSettings struct {
	Labels []string `flag:"pr-label" arg:"NAME" adds:"yes" help:"put this label on the pull request"`

	Reviewers []string `flag:"pr-reviewer" arg:"LOGIN" adds:"yes" help:"ask this user, or ORG/TEAM, for a review"`
}

// The values of --merge, besides the plain when-green.
const (
	mergeManually     = "manual"
	mergeWhenApproved = "when-green-and-approved"
	mergeAuto         = "auto"
)

// The values of --gate.
const (
	beforePR    = "before-pr"
	beforeFix   = "before-fix"
	beforeMerge = "before-merge"
)

// Check fails for values that a setting's tags cannot refuse.
func (s Settings) Check() error {
	known := []string{beforePR, beforeFix, beforeMerge}

	for _, gate := range s.Gates {
		if !slices.Contains(known, gate) {
			return stage.Stopf(stage.Usage, "--gate: %q is not one of %s", gate, strings.Join(known, ", ")).
				Hintf("repeat --gate for more than one")
		}
	}

	for _, name := range s.RequireChecks {
		if s.ignores(name) {
			return stage.Stopf(stage.Usage, "the job %q is both required and ignored", name).
				Hintf("take it out of --require-check or --ignore-check")
		}
	}
	return nil
}

// ignores reports whether --ignore-check names a job. Only * is special, since jobs' names have brackets and slashes.
func (s Settings) ignores(job string) bool {
	return slices.ContainsFunc(s.IgnoreChecks, func(name string) bool {
		pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(name), `\*`, ".*") + "$"
		matches, _ := regexp.MatchString(pattern, job)
		return matches
	})
}
