// Package slug turns a title into part of a URL.
package slug

import "strings"

// Make returns the slug of a title.
func Make(title string) string {
	return strings.ToLower(title)
}
