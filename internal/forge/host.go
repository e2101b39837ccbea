package forge

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"loopty/internal/rest"
	"loopty/internal/stage"
)

// A Host is one repository on GitHub or Gitea, with the calls that the two have in common.
type Host struct {
	API   *rest.Client
	Repo  string
	Gitea bool
	// Trust lists logins, such as review bots, whose comments count without write access.
	Trust []string

	self    string
	writers map[string]bool
	asked   time.Time
}

// Forge returns the host's pull requests.
func (h *Host) Forge() Forge {
	if h.Gitea {
		return gitea{h}
	}
	return github{h}
}

// Path is an address within the repository.
func (h *Host) Path(format string, args ...any) string {
	return "/repos/" + h.Repo + fmt.Sprintf(format, args...)
}

// All reads every page of a list within the repository.
func All[T any](ctx context.Context, h *Host, path string, query url.Values) ([]T, error) {
	return pages(ctx, h, path, query, func(page []T) []T { return page })
}

// pages counts for itself on Gitea, where many lists have no Link header.
func pages[P, T any](ctx context.Context, h *Host, path string, query url.Values, items func(P) []T) (all []T, err error) {
	path = h.Path("%s?%s", path, strings.TrimPrefix(query.Encode()+"&", "&"))
	if !h.Gitea {
		pages, err := rest.Pages[P](ctx, h.API, path+"per_page=100")
		for _, page := range pages {
			all = append(all, items(page)...)
		}
		return all, err
	}
	for n := 1; n <= rest.MaxPages; n++ {
		var page P
		header, err := h.API.Do(ctx, rest.Request{Method: http.MethodGet, Path: fmt.Sprintf("%slimit=50&page=%d", path, n), Out: &page})
		all = append(all, items(page)...)
		// The count that comes with statuses is that of the page.
		if counted := header.Get("X-Total-Count") == strconv.Itoa(len(all)) && !strings.Contains(path, "/status?"); err != nil || counted || len(items(page)) == 0 {
			return all, err
		}
	}
	return nil, stage.Stopf(stage.Usage, "%s%s has more than %d pages", h.API.Base, path, rest.MaxPages)
}

type user struct {
	Login string `json:"login"`
}

type body struct {
	Body string `json:"body"`
}

type restComment struct {
	ID   int64  `json:"id"`
	Body string `json:"body"`
	User user   `json:"user"`
}

// Comments returns the conversation of an issue or a pull request, oldest first.
func (h *Host) Comments(ctx context.Context, number int) ([]Comment, error) {
	var raw []restComment
	var err error
	if path := fmt.Sprintf("/issues/%d/comments", number); h.Gitea {
		err = h.API.Get(ctx, h.Path("%s", path), &raw) // Here every page is the whole list.
	} else {
		raw, err = All[restComment](ctx, h, path, nil)
	}
	if err != nil {
		return nil, err
	}
	var comments []Comment
	for _, c := range raw {
		comments = append(comments, c.comment("c"))
	}
	return comments, h.vouch(ctx, comments)
}

// comment prefixes the id, because reviews and comments are numbered apart.
func (c restComment) comment(kind string) Comment {
	return Comment{ID: kind + strconv.FormatInt(c.ID, 10), Author: c.User.Login, Body: c.Body}
}

// Comment adds to the conversation of an issue or a pull request.
func (h *Host) Comment(ctx context.Context, number int, text string) error {
	return h.API.Call(ctx, http.MethodPost, h.Path("/issues/%d/comments", number), body{text}, nil)
}

// A Repository is what the forge says of one.
type Repository struct {
	FullName    string `json:"full_name"`
	HTTP        string `json:"clone_url"`
	SSH         string `json:"ssh_url"`
	Parent      *Repository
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
	case err == nil && fork.Parent != nil && strings.EqualFold(fork.Parent.FullName, h.Repo):
		return fork, nil
	case err == nil && strings.EqualFold(fork.FullName, h.Repo):
		return fork, stage.Stopf(stage.Usage, "%s is your own repository", h.Repo).Hintf("leave out --fork, or name the upstream with --remote")
	case err != nil && rest.Status(err) != http.StatusNotFound:
		return fork, err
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
		Ref, SHA string
		Repo     struct{ Owner user }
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

func notYet(err error) error {
	if status := rest.Status(err); status == http.StatusMethodNotAllowed || status == http.StatusConflict {
		return fmt.Errorf("%w: %s", ErrNotYet, err.Error())
	}
	return err
}
