package schemas_test

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/policyd/policyd/internal/config"
	"github.com/policyd/policyd/schemas"
)

func configSchema(t *testing.T) *jsonschema.Schema {
	schema := new(jsonschema.Schema)
	if err := json.Unmarshal(schemas.Config, schema); err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestTheConfigSchemaHasTheKeysAndTypesOfFile(t *testing.T) {
	root := configSchema(t)
	names := map[reflect.Kind]string{
		reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Float64: "number", reflect.Slice: "array", reflect.Struct: "object",
	}
	var compare func(at string, typ reflect.Type, s *jsonschema.Schema)
	compare = func(at string, typ reflect.Type, s *jsonschema.Schema) {
		if typ.Kind() == reflect.Pointer {
			typ = typ.Elem()
		} else if typ == reflect.TypeFor[time.Duration]() {
			typ = reflect.TypeFor[string]()
		}
		if s.Ref != "" {
			s = root.Definitions[strings.TrimPrefix(s.Ref, "#/definitions/")]
		} else if len(s.AnyOf) > 0 {
			s = s.AnyOf[len(s.AnyOf)-1]
		}
		if want := names[typ.Kind()]; s.Type != want && !slices.Contains(s.Types, want) {
			t.Fatalf("%s is not a %v in the schema", at, typ)
		}
		if typ.Kind() == reflect.Slice {
			compare(at+"[]", typ.Elem(), s.Items)
		}
		if typ.Kind() != reflect.Struct {
			return
		}
		left := maps.Clone(s.Properties)
		for _, field := range reflect.VisibleFields(typ) {
			if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); left[key] != nil {
				compare(at+"."+key, field.Type, left[key])
				delete(left, key)
			} else if key != "-" {
				t.Errorf("the schema lacks %s.%s", at, key)
			}
		}
		if len(left) > 0 || s.AdditionalProperties == nil {
			t.Errorf("the schema takes keys in %s that the loader refuses: %v", at, slices.Collect(maps.Keys(left)))
		}
	}
	compare("$", reflect.TypeFor[config.File](), root)
}

func TestTheConfigSchemaAgreesWithTheLoader(t *testing.T) {
	resolved, err := configSchema(t).Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{
		"{version: 1, mode: observe, ask: queue, box: {mode: 'off'}}":                                    true,
		"{mode: enforce, ask: dialog, box: {mode: required}, rules: null}":                               true,
		"rules: [{ask: {command: [a, b]}, except: {read: c}}, {deny: {net: a}, except: [{tool: b}]}]":    true,
		"{budgets: [{per: session, limit_usd: 5}], caps: [{per: session, limit: 1}]}":                    true,
		"credentials: [{name: a, hosts: [a.test], scheme: raw, from: {command: [token]}, refresh: 10m}]": true,

		"version: 2": false, "mode: loud": false, "rulez: []": false, "rules: [{id: a}]": false,
		"rules: [{ask: {tool: a}, deny: {tool: a}}]": false, "caps: [{per: day, limit: 1}]": false,
	} {
		var doc any
		if err := yaml.Unmarshal([]byte(text), &doc); err != nil {
			t.Fatal(err)
		}
		_, loadErr := config.Parse("config.yaml", text)
		if schemaErr := resolved.Validate(doc); (loadErr == nil) != valid || (schemaErr == nil) != valid {
			t.Errorf("%s: the loader says %v, and the schema %v", text, loadErr, schemaErr)
		}
	}
}
