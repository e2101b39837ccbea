package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Gitea knows a draft by its title.
const draftPrefix = "WIP: "

type gitea struct{ *Host }

// Find filters for itself, because Gitea ignores ?head=. An ended pull request is among the newest.
func (g gitea) Find(ctx context.Context, b Branch, head string) (int, error) {
	pulls, err := All[restPull](ctx, g.Host, "/pulls", url.Values{"state": {"open"}})
	if err != nil {
		return 0, err
	}
	var ended []restPull
	err = g.API.Get(ctx, g.Path("/pulls?state=closed&sort=recentupdate&limit=50"), &ended)
	return pick(slices.DeleteFunc(append(pulls, ended...), func(p restPull) bool {
		return (p.State == "open" && p.Head.Ref != b.Name) || !strings.EqualFold(p.Head.Repo.Owner.Login, b.Owner)
	}), head), err
}

func (g gitea) Create(ctx context.Context, b Branch, title, body string, draft bool) (int, error) {
	if draft {
		title = draftPrefix + title
	}
	if !strings.HasPrefix(g.Repo, b.Owner+"/") {
		b.Name = b.Owner + ":" + b.Name
	}
	return g.create(ctx, newPull{Title: title, Body: body, Head: b.Name, Base: b.Base})
}

func (g gitea) Poll(ctx context.Context, b Branch, number int) (Pull, error) {
	var raw struct {
		restPull
		Title             string
		URL               string `json:"html_url"`
		Merged, Mergeable bool
	}
	err := g.API.Get(ctx, g.Path("/pulls/%d", number), &raw)
	p := Pull{Branch: b, Number: number, URL: raw.URL, Head: raw.Head.SHA, State: Clean}
	p.Title, p.Draft = strings.CutPrefix(raw.Title, draftPrefix)
	switch {
	case err != nil:
		return p, err
	case raw.Merged:
		p.State = Merged
	case raw.State == "closed":
		p.State = Closed
	case !raw.Mergeable:
		p.State = Unknown // Gitea says the same of a draft, a conflict and a test still running.
	}
	if p.Jobs, err = g.statuses(ctx, p.Head); err != nil {
		return p, err
	}
	if p.Comments, err = g.Comments(ctx, number); err != nil {
		return p, err
	}
	if err := g.reviews(ctx, &p); err != nil {
		return p, err
	}
	return p, g.vouchAll(ctx, p)
}

func (g gitea) reviews(ctx context.Context, p *Pull) error {
	type review struct {
		restComment
		State     string
		Commit    string `json:"commit_id"`
		Inline    int    `json:"comments_count"`
		Dismissed bool
	}
	reviews, err := All[review](ctx, g.Host, fmt.Sprintf("/pulls/%d/reviews", p.Number), nil)
	if err != nil {
		return err
	}
	latest := map[string]review{}
	for _, r := range reviews {
		if r.State == "APPROVED" || r.State == "REQUEST_CHANGES" {
			latest[r.User.Login] = r
		}
		if !r.Dismissed && (r.State == "COMMENT" || r.State == "REQUEST_CHANGES") {
			p.Reviews = append(p.Reviews, r.comment("r"))
		}
		if r.Inline > 0 && r.State != "PENDING" {
			if err := g.inline(ctx, p, r.ID); err != nil {
				return err
			}
		}
	}
	for login, r := range latest {
		writer, err := g.canWrite(ctx, login)
		if err != nil {
			return err
		}
		if writer && !r.Dismissed {
			p.Approved = p.Approved || (r.State == "APPROVED" && r.Commit == p.Head)
			p.Vetoed = p.Vetoed || r.State == "REQUEST_CHANGES"
		}
	}
	return nil
}

// inline adds a review's comments to the threads, which in Gitea are simply the comments on one line.
func (g gitea) inline(ctx context.Context, p *Pull, review int64) error {
	type inline struct {
		restComment
		Path     string
		Hunk     string `json:"diff_hunk"`
		Position int
		Old      int `json:"original_position"`
		Resolver *user
	}
	var comments []inline
	err := g.API.Get(ctx, g.Path("/pulls/%d/reviews/%d/comments", p.Number, review), &comments)
	slices.SortFunc(comments, func(a, b inline) int { return cmp.Compare(a.ID, b.ID) })
	for _, c := range comments {
		line := cmp.Or(c.Position, -c.Old)
		id := fmt.Sprintf("%s:%d", c.Path, line)
		i := slices.IndexFunc(p.Threads, func(t Thread) bool { return t.ID == id })
		if i < 0 {
			i, p.Threads = len(p.Threads), append(p.Threads, Thread{ID: id, Path: c.Path, Hunk: c.Hunk, Line: line, Resolved: c.Resolver != nil})
		}
		p.Threads[i].Comments = append(p.Threads[i].Comments, c.comment("c"))
	}
	return err
}

func (g gitea) Ready(ctx context.Context, p Pull) error {
	return g.API.Call(ctx, http.MethodPatch, g.Path("/pulls/%d", p.Number), struct {
		Title string `json:"title"`
	}{p.Title}, nil)
}

// Reply posts a review with one comment on the thread's line, since Gitea has no call to reply.
func (g gitea) Reply(ctx context.Context, p Pull, t Thread, body string) error {
	type inline struct {
		Path string `json:"path"`
		Body string `json:"body"`
		New  int    `json:"new_position"`
		Old  int    `json:"old_position"`
	}
	return g.API.Call(ctx, http.MethodPost, g.Path("/pulls/%d/reviews", p.Number), struct {
		Event    string   `json:"event"`
		Comments []inline `json:"comments"`
	}{"COMMENT", []inline{{t.Path, body, max(t.Line, 0), max(-t.Line, 0)}}}, nil)
}

// Resolve is never asked for: Gitea has no such call, so its threads are not Resolvable.
func (g gitea) Resolve(context.Context, Thread) error { return errors.ErrUnsupported }

func (g gitea) Merge(ctx context.Context, p Pull, method string) error {
	err := g.API.Call(ctx, http.MethodPost, g.Path("/pulls/%d/merge", p.Number), struct {
		Do   string `json:"Do"`
		Head string `json:"head_commit_id"`
	}{method, p.Head}, nil)
	if err != nil && strings.Contains(err.Error(), "behind the base") {
		return ErrBehind
	}
	return notYet(err)
}

// AutoMerge is never asked for either, since no poll says Blocked: loopty retries the merge itself.
func (g gitea) AutoMerge(context.Context, Pull, string) error { return errors.ErrUnsupported }
