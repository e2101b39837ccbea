package forge

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"loopty/internal/flow/ship/forge/rest"
	"loopty/internal/stage"
)

// A Host is one repository on GitHub or Gitea, with the calls that the two have in common.
type Host struct {
	API *rest.Client
	// Repo is owner/name.
	Repo  string
	Gitea bool
	// Trust lists logins, such as review bots, whose comments count without write access.
	Trust []string

	// self is the token's login, once it is known.
	self string
	// writers has the forge's answers on who has write access, since the time asked.
	writers map[string]bool
	asked   time.Time
}

// Forge returns the host's pull requests.
func (h *Host) Forge() Hosted {
	if h.Gitea {
		return gitea{host: h}
	}
	return github{host: h}
}

// Path is an address within the repository.
func (h *Host) Path(format string, args ...any) string {
	return "/repos/" + h.Repo + fmt.Sprintf(format, args...)
}

// All reads every page of a list within the repository.
func All[T any](ctx context.Context, h *Host, path string, query url.Values) ([]T, error) {
	return pages(ctx, h, path, query, func(page []T) []T { return page })
}

// pages is All for a list whose pages are objects, from which items takes the entries.
//
// GitHub links each page to the next. Many of Gitea's lists do not, so there the pages are counted.
func pages[P, T any](ctx context.Context, h *Host, list string, query url.Values, items func(P) []T) ([]T, error) {
	filter := ""
	if len(query) > 0 {
		filter = query.Encode() + "&"
	}

	var all []T
	next := filter + "per_page=100"
	for n := 1; n <= rest.MaxPages; n++ {
		if h.Gitea {
			next = fmt.Sprintf("%slimit=50&page=%d", filter, n)
		}

		var page P
		header, err := h.API.Do(ctx, rest.Request{Method: http.MethodGet, Path: h.Path("%s?%s", list, next), Out: &page})
		if err != nil {
			return nil, err
		}
		found := items(page)
		all = append(all, found...)

		next = rest.NextQuery(header.Get("Link"))
		isLast := next == ""
		if h.Gitea {
			// The count that comes with statuses is that of the page.
			hasAll := !strings.HasSuffix(list, "/status") && header.Get("X-Total-Count") == strconv.Itoa(len(all))
			isLast = hasAll || len(found) == 0
		}
		if isLast {
			return all, nil
		}
	}
	return nil, stage.Stopf(stage.Usage, "%s%s has more than %d pages", h.API.Base, h.Path("%s", list), rest.MaxPages)
}

type user struct {
	Login string `json:"login"`
}

type body struct {
	Body string `json:"body"`
}

// A restComment is a comment or a review.
type restComment struct {
	ID   int64  `json:"id"`
	Body string `json:"body"`
	User user   `json:"user"`
}

// commentOf prefixes the id, because reviews and comments are numbered apart.
func commentOf(prefix string, c restComment) Comment {
	return Comment{ID: prefix + strconv.FormatInt(c.ID, 10), Author: c.User.Login, Body: c.Body}
}

// Comments returns the conversation of an issue or a pull request, oldest first.
func (h *Host) Comments(ctx context.Context, number int) ([]Comment, error) {
	path := fmt.Sprintf("/issues/%d/comments", number)

	var raw []restComment
	var err error
	if h.Gitea {
		err = h.API.Get(ctx, h.Path("%s", path), &raw) // Here every page is the whole list.
	} else {
		raw, err = All[restComment](ctx, h, path, nil)
	}
	if err != nil {
		return nil, err
	}

	var comments []Comment
	for _, c := range raw {
		comments = append(comments, commentOf("c", c))
	}
	return comments, h.vouch(ctx, comments)
}

// Comment adds to the conversation of an issue or a pull request.
func (h *Host) Comment(ctx context.Context, number int, text string) error {
	return h.API.Call(ctx, http.MethodPost, h.Path("/issues/%d/comments", number), body{text}, nil)
}

// A Repository is what the forge says of one.
type Repository struct {
	FullName string `json:"full_name"`
	// HTTP and SSH are its addresses for git.
	HTTP string `json:"clone_url"`
	SSH  string `json:"ssh_url"`
	// Parent is what it is a fork of, if it is one.
	Parent *Repository
	// Permissions are those of the token's user. An app's token has none.
	Permissions *struct{ Push bool }
}

// Repository reads the host's repository.
func (h *Host) Repository(ctx context.Context) (r Repository, err error) {
	err = h.API.Get(ctx, h.Path(""), &r)
	return r, err
}

// Fork returns the user's fork. If there is none, it makes one or returns the zero Repository.
func (h *Host) Fork(ctx context.Context, create bool) (fork Repository, err error) {
	self, err := h.Self(ctx)
	if err != nil {
		return fork, err
	}

	_, name, _ := strings.Cut(h.Repo, "/")
	err = h.API.Get(ctx, "/repos/"+self+"/"+name, &fork)

	switch {
	case err != nil && rest.Status(err) != http.StatusNotFound:
		return fork, err
	case fork.Parent != nil && strings.EqualFold(fork.Parent.FullName, h.Repo):
		return fork, nil
	case strings.EqualFold(fork.FullName, h.Repo):
		return fork, stage.Stopf(stage.Usage, "%s is your own repository", h.Repo).
			Hintf("leave out --fork, or name the upstream with --remote")
	case !create:
		return Repository{}, nil
	}

	err = h.API.Call(ctx, http.MethodPost, h.Path("/forks"), struct{}{}, &fork)
	return fork, err
}

type restPull struct {
	Number int
	State  string
	Head   struct {
		Ref  string
		SHA  string
		Repo struct{ Owner user }
	}
}

type newPull struct {
	Title string `json:"title"`
	Body  string `json:"body"`
	Head  string `json:"head"`
	Base  string `json:"base"`
	Draft bool   `json:"draft,omitempty"`
}

func (h *Host) create(ctx context.Context, p newPull) (int, error) {
	var made restPull
	err := h.API.Call(ctx, http.MethodPost, h.Path("/pulls"), p, &made)
	return made.Number, err
}

// pick passes over the ended pull requests of an earlier run on a branch of the same name.
func pick(pulls []restPull, head string) int {
	for _, p := range pulls {
		if p.State == "open" || p.Head.SHA == head {
			return p.Number
		}
	}
	return 0
}

// notYet marks the refusals of a merge that a later poll may explain or outlive.
func notYet(err error) error {
	status := rest.Status(err)
	if status == http.StatusMethodNotAllowed || status == http.StatusConflict {
		return fmt.Errorf("%w: %s", ErrNotYet, err.Error())
	}
	return err
}

// These are the changes to an issue or a pull request that GitHub and Gitea make in the same way.

// A Label is one of a repository's.
type Label struct {
	ID   int64
	Name string
}

// FindLabel ignores case, as the forges do.
func FindLabel(labels []Label, name string) (Label, bool) {
	for _, label := range labels {
		if strings.EqualFold(label.Name, name) {
			return label, true
		}
	}
	return Label{}, false
}

// AddLabel puts a label on an issue or a pull request, and makes the label if it is new.
func (h *Host) AddLabel(ctx context.Context, number int, name string) error {
	if _, err := h.labelKey(ctx, name); err != nil {
		return err
	}

	add := struct {
		Labels []string `json:"labels"`
	}{[]string{name}}

	path := h.Path("/issues/%d/labels", number)
	_, err := h.API.Do(ctx, rest.Request{Method: http.MethodPost, Path: path, In: add, Repeatable: true})
	return err
}

// RemoveLabel takes a label off, if it is there.
func (h *Host) RemoveLabel(ctx context.Context, number int, name string) error {
	key, err := h.labelKey(ctx, name)
	if err != nil {
		return err
	}

	err = h.API.Call(ctx, http.MethodDelete, h.Path("/issues/%d/labels/%s", number, key), nil, nil)
	if rest.Status(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// labelKey returns how a path names a label. Gitea wants its id, and ignores a name until the label has been made.
func (h *Host) labelKey(ctx context.Context, name string) (string, error) {
	if !h.Gitea {
		return url.PathEscape(name), nil
	}

	labels, err := All[Label](ctx, h, "/labels", nil)
	if err != nil {
		return "", err
	}

	label, exists := FindLabel(labels, name)
	if !exists {
		create := struct {
			Name  string `json:"name"`
			Color string `json:"color"`
		}{name, "#888888"}
		err = h.API.Call(ctx, http.MethodPost, h.Path("/labels"), create, &label)
	}
	return strconv.FormatInt(label.ID, 10), err
}

// Describe replaces a pull request's description.
func (h *Host) Describe(ctx context.Context, number int, description string) error {
	return h.API.Call(ctx, http.MethodPatch, h.Path("/pulls/%d", number), body{description}, nil)
}

// RequestReview asks a user, or a team named as ORG/TEAM, to review a pull request.
func (h *Host) RequestReview(ctx context.Context, number int, reviewer string) error {
	var request struct {
		Users []string `json:"reviewers,omitempty"`
		Teams []string `json:"team_reviewers,omitempty"`
	}

	reviewer = strings.TrimPrefix(reviewer, "@")
	if _, team, isTeam := strings.Cut(reviewer, "/"); isTeam {
		request.Teams = []string{team}
	} else {
		request.Users = []string{reviewer}
	}
	return h.API.Call(ctx, http.MethodPost, h.Path("/pulls/%d/requested_reviewers", number), request, nil)
}

type newIssue struct {
	Title string `json:"title"`
	Body  string `json:"body,omitempty"`
}

// OpenIssue files an issue, and returns its number.
func (h *Host) OpenIssue(ctx context.Context, title, description string) (int, error) {
	var made struct{ Number int }
	err := h.API.Call(ctx, http.MethodPost, h.Path("/issues"), newIssue{Title: title, Body: description}, &made)
	return made.Number, err
}

// CloseIssue closes one.
func (h *Host) CloseIssue(ctx context.Context, number int) error {
	edit := struct {
		State string `json:"state"`
	}{"closed"}
	return h.API.Call(ctx, http.MethodPatch, h.Path("/issues/%d", number), edit, nil)
}
