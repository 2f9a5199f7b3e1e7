package jsonedit

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestLayoutFollowsTheDocument(t *testing.T) {
	for doc, want := range map[Doc]Doc{
		"{}":                         "{\n  \"l\": [\n    1\n  ]\n}",
		`{"l":[0]}`:                  `{"l":[0,1]}`,
		`{"l":0,"\u006c":[]}`:        `{"l":0,"\u006c":[1]}`,
		"\ufeff{\r\n\t\"a\": 0\r\n}": "\ufeff{\r\n\t\"a\": 0,\r\n\t\"l\": [\r\n\t\t1\r\n\t]\r\n}",
	} {
		if got, err := doc.Append(1, "l"); got != want || err != nil {
			t.Errorf("%q: got %q, %v", doc, got, err)
		}
	}
}

func TestWrongContainer(t *testing.T) {
	_, setErr := Doc(`{"a":[]}`).Set(1, "a", "b")
	_, appendErr := Doc(`{"a":{}}`).Append(1, "a")
	if setErr == nil || appendErr == nil {
		t.Errorf("errors: %v, %v", setErr, appendErr)
	}
}

func TestDeleteUndoesSet(t *testing.T) {
	objects := rapid.MapOfN(rapid.StringMatching(`[a"{}\\,é]{0,3}`), rapid.SliceOfN(rapid.String(), 0, 2), 1, 4)
	for seed := range 500 {
		content := objects.Example(seed)
		text, _ := json.MarshalIndent(content, "", strings.Repeat(" ", seed%5))
		if seed%2 == 0 {
			text, _ = json.Marshal(content)
		}
		doc, err := Doc(text).Set("v", "new", "inner")
		if err != nil || !json.Valid([]byte(doc)) || doc.Delete("new") != Doc(text) {
			t.Fatalf("%s became %s, %v", text, doc, err)
		}
		for key := range content {
			doc = doc.Delete(key)
		}
		if !json.Valid([]byte(doc)) || !doc.Delete("new").Empty() {
			t.Fatalf("%s left %s", text, doc)
		}
	}
}
