package claudecode

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/policyd/policyd/internal/harness"
	"github.com/policyd/policyd/internal/harness/jsonedit"
)

// isInstalled reports whether settings hold this site's entries and no other installation's.
func isInstalled(site harness.Site, settings object) bool {
	return hasEntries(site, prefix(site), settings)
}

func hasEntries(site harness.Site, shellPrefix string, settings object) bool {
	for _, event := range hookedEvents {
		found := policydHandlers(site, settings, event)
		if len(found) != 1 || found[0].command != site.Hook || !guards(site, settings, event) {
			return false
		}
	}
	return at[string](settings, "env", prefixVar) == shellPrefix
}

type foundHandler struct {
	group, index int
	command      string
}

func policydHandlers(site harness.Site, settings object, event string) []foundHandler {
	var found []foundHandler
	for g, group := range at[[]any](settings, "hooks", event) {
		for i, h := range at[[]any](group, "hooks") {
			if isPolicydHandler(site, h) {
				found = append(found, foundHandler{g, i, at[string](h, "command")})
			}
		}
	}
	return found
}

// withPolicyd adds the site's entries to valid settings that have none.
func withPolicyd(site harness.Site, data []byte) ([]byte, error) {
	return withEntries(site, prefix(site), data)
}

func withEntries(site harness.Site, shellPrefix string, data []byte) ([]byte, error) {
	if len(bytes.TrimSpace(bytes.TrimPrefix(data, bom))) == 0 {
		data = []byte("{}\n")
	}
	doc, err := jsonedit.Doc(data).Set(shellPrefix, "env", prefixVar)
	for _, event := range hookedEvents {
		if err == nil {
			doc, err = doc.Append(ourGroup(site), "hooks", event)
		}
	}
	return []byte(doc), err
}

// withoutPolicyd removes any installation's entries from valid settings, and
// what that leaves empty. It puts back the prefix that the user had, if any.
func withoutPolicyd(site harness.Site, data []byte, userPrefix string) ([]byte, error) {
	settings, err := decode(data)
	if err != nil {
		return nil, err
	}
	doc := jsonedit.Doc(data)
	remove := func(path ...string) {
		doc = doc.Delete(path...)
		for path = path[:len(path)-1]; len(path) > 0 && doc.Empty(path...); path = path[:len(path)-1] {
			doc = doc.Delete(path...)
		}
	}
	for event := range at[object](settings, "hooks") {
		for _, h := range slices.Backward(policydHandlers(site, settings, event)) {
			group := []string{"hooks", event, strconv.Itoa(h.group)}
			if doc = doc.Delete(append(group, "hooks", strconv.Itoa(h.index))...); doc.Empty(append(group, "hooks")...) {
				remove(group...)
			}
		}
	}
	switch _, ours := prefixHome(at[string](settings, "env", prefixVar)); {
	case ours && userPrefix != "":
		doc, err = doc.Set(userPrefix, "env", prefixVar)
	case ours:
		remove("env", prefixVar)
	}
	return []byte(doc), err
}
