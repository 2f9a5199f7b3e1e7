package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
)

// What is kept of a tool's arguments as they were given.
const (
	maxArgBytes  = 1 << 10
	maxArgsBytes = 16 << 10
	maxArgsDepth = 8
)

// contentKeys name the arguments that hold a file's contents or a prompt,
// however short, in lower case and without "_".
var contentKeys = []string{
	"content", "contents", "oldstring", "newstring", "oldstr", "newstr", "oldtext", "newtext",
	"newsource", "filetext", "edits", "patch", "diff", "prompt", "plan", "body",
}

// keptArgs is a tool's input with contents, prompts and long values replaced
// by their digests.
func keptArgs(a action.Action) map[string]any {
	// Whatever a writing tool or a prompt calls its text, only paths are not content.
	onlyPaths := a.Kind == action.KindWrite || a.Kind == action.KindPrompt
	kept := make(map[string]any, len(a.Args))
	for key, value := range a.Args {
		if text, ok := value.(string); !ok || text == "" || text != a.Command {
			kept[key] = keptValue(key, value, onlyPaths, 1)
		}
	}
	if len(kept) == 0 {
		return nil
	}
	if jsonSize(kept) > maxArgsBytes {
		return digest(a.Args)
	}
	return kept
}

func keptValue(key string, value any, onlyPaths bool, depth int) any {
	name := strings.ReplaceAll(strings.ToLower(key), "_", "")
	if depth > maxArgsDepth || slices.Contains(contentKeys, name) {
		return digest(value)
	}
	switch v := value.(type) {
	case string:
		if len(v) > maxArgBytes || onlyPaths && !strings.HasSuffix(name, "path") {
			return digest(v)
		}
	case map[string]any:
		kept := make(map[string]any, len(v))
		for key, item := range v {
			kept[key] = keptValue(key, item, onlyPaths, depth+1)
		}
		return kept
	case []any:
		if len(v) > maxArgBytes {
			return digest(v)
		}
		kept := make([]any, len(v))
		for i, item := range v {
			kept[i] = keptValue(key, item, onlyPaths, depth+1)
		}
		return kept
	}
	return value
}

// digest stands in for a value. A string is hashed as it is, so that the result
// can be compared with sha256sum of a file; anything else, as JSON.
func digest(value any) map[string]any {
	var data []byte
	if text, ok := value.(string); ok {
		data = []byte(text)
	} else {
		data, _ = marshal(value) // it was parsed from JSON
	}
	sum := sha256.Sum256(data)
	return map[string]any{"sha256": hex.EncodeToString(sum[:]), "bytes": len(data)}
}
