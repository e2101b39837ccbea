package ui

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"

	"loopty/internal/check/secret"
)

// JSON prints a value to stdout on one line.
func (p *Printer) JSON(v any) error {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)

	if err := encoder.Encode(withLists(reflect.ValueOf(v)).Interface()); err != nil {
		return err
	}

	p.write(os.Stdout, secret.Hide(line.String()))
	return nil
}

// withLists returns a copy of v in which no slice is nil.
//
// encoding/json writes a nil slice as null, on which a script's `jq '.problems[]'` fails. Go code makes such
// slices without meaning to, as slices.Concat does of empty ones, so the rule is kept here for all output.
func withLists(v reflect.Value) reflect.Value {
	filled := reflect.New(v.Type()).Elem()
	filled.Set(v)

	switch v.Kind() {
	case reflect.Slice:
		filled.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
		for i := range v.Len() {
			filled.Index(i).Set(withLists(v.Index(i)))
		}
	case reflect.Pointer:
		if !v.IsNil() {
			filled.Set(withLists(v.Elem()).Addr())
		}
	case reflect.Struct:
		for field, value := range filled.Fields() {
			if value.CanSet() && field.Tag.Get("json") != "-" {
				value.Set(withLists(value))
			}
		}
	}
	return filled
}
