package ui

import (
	"encoding/json"
	"reflect"
	"testing"
)

func TestNoListIsNull(t *testing.T) {
	type Row struct {
		Tags  []string `json:"tags"`
		Extra []string `json:"extra,omitempty"`
	}
	type result struct {
		*Row
		Rows    []Row    `json:"rows"`
		None    []Row    `json:"none"`
		Unknown *float64 `json:"unknown"`
	}

	given := result{Row: &Row{}, Rows: []Row{{}, {Tags: []string{"a"}}}}
	got, err := json.Marshal(withLists(reflect.ValueOf(given)).Interface())

	const want = `{"tags":[],"rows":[{"tags":[]},{"tags":["a"]}],"none":[],"unknown":null}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	if given.Tags != nil || given.Rows[0].Tags != nil {
		t.Error("the caller's value was changed")
	}
}
