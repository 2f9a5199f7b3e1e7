package engine_test

import (
	"encoding/json"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/policyd/policyd/schemas"
)

func TestTheInputThatRegoSeesFitsTheSchema(t *testing.T) {
	var schema jsonschema.Schema
	must(t, json.Unmarshal(schemas.Input, &schema))
	resolved, err := schema.Resolve(nil)
	must(t, err)
	w := newWorld(t)
	w.put(w.user, rego(`deny contains {"id": "r", "reason": json.marshal(input)}`))
	e := w.start(true)
	for _, text := range []string{"A=1 nice curl -X POST -o out https://example.com/a", "rm -r $X", "chmod 600 .env", "> a", "Grep ~", "GET https://example.com", "mcp__a__b"} {
		var input map[string]any
		must(t, json.Unmarshal([]byte(w.decide(e, text).Reason), &input))
		if err := resolved.Validate(input); err != nil || len(input) < len(schema.Properties)-1 {
			t.Errorf("%s: %v in %v", text, err, input)
		}
	}
}
