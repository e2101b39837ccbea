//go:build !real

package forgetest

import (
	"net/http"
	"net/http/httptest"
)

// conform needs GitHub's schemas, which only the tests tagged "real" have.
func conform(*http.Request, []byte, *httptest.ResponseRecorder) error { return nil }
