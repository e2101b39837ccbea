package ship

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"loopty/internal/forge"
	"loopty/internal/text"
)

// A marker ends each of loopty's comments. It cannot go by author, since it may share a person's login.
func marker(words ...any) string {
	return "<!-- loopty " + strings.TrimSpace(fmt.Sprintln(words...)) + " -->"
}

// markerOf ignores strangers, who could otherwise silence a note or pass off a comment as answered.
func markerOf(c forge.Comment) string {
	if last := text.LastLine(c.Body); c.Trusted && strings.HasPrefix(last, "<!-- loopty ") {
		return last
	}
	return ""
}

func (j *Job) postOnPull(ctx context.Context, body string) error {
	return j.forge.Comment(ctx, j.pull.Number, body)
}

func (j *Job) sayOnce(ctx context.Context, said []forge.Comment, mark string, post func(context.Context, string) error, body string) error {
	if slices.ContainsFunc(said, func(c forge.Comment) bool { return markerOf(c) == mark }) {
		return nil
	}
	return post(ctx, text.Clip(j.project.login.Redact(body), maxPost)+"\n\n"+mark)
}
