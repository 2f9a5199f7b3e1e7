package zone

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
)

// Bounds on expanding one pattern. Past either, the effect is on the contents of
// the directory that leads the pattern, plus every match seen that has a tag.
const (
	maxMatches = 64
	maxEntries = 20000
)

// expand lists the effects that a pattern stands for on the file system as it is now.
func (m *Map) expand(e action.Effect) []action.Effect {
	if !e.Glob || e.Unknown {
		return []action.Effect{e}
	}
	e.Glob = false
	at := func(p string) action.Effect { one := e; one.Path = p; return one }
	contentsOf := func(dir string) action.Effect { one := at(dir + "/"); one.Contents = true; return one }

	names := strings.Split(strings.Trim(e.Path, "/"), "/")
	slash := e.Path[len(strings.TrimRight(e.Path, "/")):]
	var effects []action.Effect
	found, lead, budget := []string{""}, "", maxEntries
	for i, name := range names {
		if !hasMeta(name) {
			for j := range found {
				found[j] += "/" + unescape(name)
			}
			continue
		}
		if !slices.ContainsFunc(names[:i], hasMeta) {
			lead = found[0]
		}
		if !slices.ContainsFunc(names[i:], isSelective) && len(found) <= maxMatches {
			for _, dir := range found {
				effects = append(effects, contentsOf(dir))
			}
		}
		found = matchIn(found, name, &budget)
	}

	if budget <= 0 || len(found) > maxMatches {
		many := contentsOf(lead)
		many.Filtered = e.Filtered || slices.ContainsFunc(names, func(n string) bool { return hasMeta(n) && isSelective(n) })
		effects = append(effects, many)
		found = slices.DeleteFunc(found, func(p string) bool { return len(m.Tags(path.Clean(p))) == 0 })
	}
	for _, p := range found {
		effects = append(effects, at(p+slash))
	}
	if len(effects) == 0 {
		// A shell passes on a pattern that matches nothing, and the line may yet create a match.
		literal := at(unescape(e.Path))
		if last := names[len(names)-1]; !strings.HasPrefix(last, "*") && slices.ContainsFunc(secretNames, func(s string) bool { return matchName(last, s) }) {
			literal.Tags = []string{TagSecret}
		}
		effects = append(effects, literal)
	}
	return effects
}

// matchIn lists the entries of dirs that match pattern, reading at most *budget entries.
func matchIn(dirs []string, pattern string, budget *int) []string {
	var found []string
	for _, dir := range dirs {
		if *budget <= 0 {
			break
		}
		*budget--
		// The trailing slash refuses anything but a directory, so a FIFO cannot block the open.
		f, err := os.Open(dir + "/")
		if err != nil {
			continue
		}
		entries, _ := f.Readdirnames(max(*budget, 1))
		_ = f.Close()
		*budget -= len(entries)
		for _, entry := range entries {
			if matchName(pattern, entry) {
				found = append(found, dir+"/"+entry)
			}
		}
	}
	slices.Sort(found)
	return found
}

// matchName matches one name as a shell does: a leading dot must be spelt out.
func matchName(pattern, name string) bool {
	if strings.HasPrefix(name, ".") && !strings.HasPrefix(unescape(pattern), ".") {
		return false
	}
	return matches(strings.ReplaceAll(pattern, "[!", "[^"), name)
}

// isSelective reports whether a pattern's name picks among a directory's
// entries, where "*" and ".*" take them wholesale.
func isSelective(name string) bool {
	for _, all := range []string{".[!.]", ".[^.]", "."} {
		if rest, ok := strings.CutPrefix(name, all); ok {
			name = rest
			break
		}
	}
	return !strings.Contains(name, "*") || strings.Trim(name, "*?") != ""
}

func hasMeta(name string) bool {
	for i := 0; i < len(name); i++ {
		switch name[i] {
		case '\\':
			i++
		case '*', '?', '[':
			return true
		}
	}
	return false
}

func unescape(pattern string) string {
	var b strings.Builder
	for i := 0; i < len(pattern); i++ {
		if pattern[i] == '\\' && i+1 < len(pattern) {
			i++
		}
		b.WriteByte(pattern[i])
	}
	return b.String()
}
