//go:build real

package forgetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"
	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/validator"
)

// conform holds a request and its reply to GitHub's published schemas.
func conform(r *http.Request, body []byte, reply *httptest.ResponseRecorder) error {
	if r.URL.Path == "/api/graphql" {
		return conformGraphQL(body, reply.Body.Bytes())
	}
	return conformREST(r, body, reply)
}

func schemaFile(name string) ([]byte, error) {
	return os.ReadFile(filepath.Join(os.Getenv("LOOPTY_TOOLS"), "github", name))
}

// restRouter loads only the paths under a repository that loopty could mean, and what they refer to.
// The whole description takes half a gigabyte.
var restRouter = sync.OnceValues(func() (routers.Router, error) {
	data, err := schemaFile("rest.json")
	var whole struct {
		Paths      map[string]json.RawMessage
		Components map[string]map[string]json.RawMessage
	}
	if err := errors.Join(err, json.Unmarshal(data, &whole)); err != nil {
		return nil, err
	}
	paths, components := object{}, map[string]object{}
	const parts = `issues|pulls|forks|collaborators|assignees|commits|check-runs|git/refs$|actions/(runs|jobs)`
	wanted := regexp.MustCompile(`^/repos/\{owner\}/\{repo\}($|/(` + parts + `))`)
	refs := regexp.MustCompile(`"#/components/(\w+)/([^"]+)"`)
	var follow func(raw []byte)
	follow = func(raw []byte) {
		for _, m := range refs.FindAllSubmatch(raw, -1) {
			kind, name := string(m[1]), string(m[2])
			if components[kind] == nil {
				components[kind] = object{}
			}
			if components[kind][name] == nil {
				components[kind][name] = whole.Components[kind][name]
				follow(whole.Components[kind][name])
			}
		}
	}
	for path, raw := range whole.Paths {
		if wanted.MatchString(path) {
			paths["/api/v3"+path] = raw
			follow(raw)
		}
	}
	data, _ = json.Marshal(object{"openapi": "3.0.3", "paths": paths, "components": components})
	doc, err := openapi3.NewLoader().LoadFromData(data)
	if err != nil {
		return nil, err
	}
	return gorillamux.NewRouter(doc)
})

func conformREST(r *http.Request, body []byte, reply *httptest.ResponseRecorder) error {
	router, err := restRouter()
	if err != nil {
		return err
	}
	route, params, err := router.FindRoute(r)
	if err != nil {
		return err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	input := openapi3filter.RequestValidationInput{Request: r, PathParams: params, Route: route}
	input.Options = &openapi3filter.Options{SkipSettingDefaults: true}
	if err := openapi3filter.ValidateRequest(r.Context(), &input); err != nil {
		return err
	}
	// The library lets unknown parameters and keys through, as GitHub does, which hides a misspelling.
	for name := range r.URL.Query() {
		if route.Operation.Parameters.GetByInAndName("query", name) == nil {
			return fmt.Errorf("unknown parameter %s", name)
		}
	}
	var value any
	if json.Unmarshal(body, &value) == nil {
		schema := route.Operation.RequestBody.Value.Content.Get("application/json").Schema.Value
		if _, err := complete(schema, value); err != nil {
			return err
		}
	}
	response := route.Operation.Responses.Status(reply.Code)
	if response == nil {
		return fmt.Errorf("status %d is not documented", reply.Code)
	}
	media := response.Value.Content.Get("application/json")
	if media == nil || json.Unmarshal(reply.Body.Bytes(), &value) != nil {
		return nil
	}
	if value, err = complete(media.Schema.Value, value); err != nil {
		return err
	}
	reply.Body.Reset()
	return errors.Join(json.NewEncoder(reply.Body).Encode(value), media.Schema.Value.VisitJSON(value))
}

// complete fills in the required fields that the fake leaves out, and refuses those that the schema lacks.
func complete(s *openapi3.Schema, value any) (any, error) {
	if choices := slices.Concat(s.OneOf, s.AnyOf, s.AllOf); len(choices) > 0 && len(s.Properties) == 0 {
		_, isObject := value.(object)
		i := slices.IndexFunc(choices, func(c *openapi3.SchemaRef) bool { return c.Value.Type.Is("object") == isObject })
		return complete(choices[max(i, 0)].Value, value)
	}
	var err error
	switch v := value.(type) {
	case []any:
		for i := 0; i < len(v) && err == nil; i++ {
			v[i], err = complete(s.Items.Value, v[i])
		}
	case object:
		err = completeObject(s, v)
	}
	return value, err
}

func completeObject(s *openapi3.Schema, v object) (err error) {
	for _, name := range s.Required {
		if _, given := v[name]; !given {
			v[name] = blank(s.Properties[name].Value)
		}
	}

	for name := range v {
		if s.Properties[name] == nil {
			return fmt.Errorf("unknown key %s", name)
		}
		if v[name], err = complete(s.Properties[name].Value, v[name]); err != nil {
			return err
		}
	}
	return nil
}

func blank(s *openapi3.Schema) any {
	switch {
	case s.Nullable:
		return nil
	case len(s.Enum) > 0:
		return s.Enum[0]
	case s.Format == "date-time":
		return "2026-01-01T00:00:00Z"
	case s.Type.Is("string"):
		return "http://127.0.0.1/"
	case s.Type.Is("integer"), s.Type.Is("number"):
		return 1.0
	case s.Type.Is("boolean"):
		return false
	case s.Type.Is("array"):
		return []any{}
	}
	return object{}
}

var graphSchema = sync.OnceValues(func() (*ast.Schema, error) {
	data, err := schemaFile("schema.graphql")
	if err != nil {
		return nil, err
	}
	return gqlparser.LoadSchema(&ast.Source{Input: string(data)})
})

func conformGraphQL(body, reply []byte) error {
	schema, err := graphSchema()
	var request struct {
		Query     string
		Variables object
	}
	var answer struct{ Data object }
	numbers := json.NewDecoder(bytes.NewReader(body))
	numbers.UseNumber()
	if err := errors.Join(err, numbers.Decode(&request), json.Unmarshal(reply, &answer)); err != nil {
		return err
	}
	doc, problems := gqlparser.LoadQueryWithRules(schema, request.Query, nil)
	if len(problems) > 0 {
		return problems
	}
	if _, err := validator.VariableValues(schema, doc.Operations[0], request.Variables); err != nil {
		return err
	}
	return matchObject(schema, doc.Operations[0].SelectionSet, answer.Data)
}

// selected lists the fields asked of an object. An inline fragment applies if the object has its first field.
func selected(set ast.SelectionSet, value object) (fields []*ast.Field) {
	for _, selection := range set {
		switch s := selection.(type) {
		case *ast.Field:
			fields = append(fields, s)
		case *ast.FragmentSpread:
			fields = append(fields, selected(s.Definition.SelectionSet, value)...)
		case *ast.InlineFragment:
			if inner := selected(s.SelectionSet, value); value[inner[0].Alias] != nil {
				fields = append(fields, inner...)
			}
		}
	}
	return fields
}

func matchObject(schema *ast.Schema, set ast.SelectionSet, value object) error {
	fields := selected(set, value)
	if len(fields) != len(value) {
		return fmt.Errorf("%d fields were asked for, and the reply is %v", len(fields), value)
	}
	for _, f := range fields {
		unbounded := f.Arguments.ForName("first") == nil && f.Arguments.ForName("last") == nil
		if strings.HasSuffix(f.Definition.Type.Name(), "Connection") && unbounded {
			return fmt.Errorf("%s needs first or last", f.Name)
		}
		v, given := value[f.Alias]
		if err := matchValue(schema, f.Definition.Type, f.SelectionSet, v); err != nil || !given {
			return fmt.Errorf("%s (given: %t): %w", f.Alias, given, err)
		}
	}
	return nil
}

func matchValue(schema *ast.Schema, t *ast.Type, set ast.SelectionSet, value any) (err error) {
	kind, fits := schema.Types[t.Name()], false
	switch v := value.(type) {
	case nil:
		fits = !t.NonNull
	case []any:
		for i := 0; t.Elem != nil && i < len(v) && err == nil; i++ {
			err = matchValue(schema, t.Elem, set, v[i])
		}
		fits = t.Elem != nil
	case object:
		fits, err = kind.IsCompositeType(), matchObject(schema, set, v)
	case bool:
		fits = kind.Name == "Boolean"
	case float64:
		fits = kind.Name == "Int"
	case string:
		fits = kind.EnumValues.ForName(v) != nil || (kind.Kind == ast.Scalar && kind.Name != "Int" && kind.Name != "Boolean")
	}
	if !fits {
		return fmt.Errorf("%v is not a %s", value, t)
	}
	return err
}
