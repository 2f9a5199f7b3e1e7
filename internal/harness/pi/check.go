package pi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/policyd/policyd/internal/harness"
)

const oldestVersion = "1.10.0"

func (in installer) Check() []harness.Problem {
	const fix = "run `policyd install pi`"
	var problems []harness.Problem
	switch text, found, err := in.installed(); {
	case err != nil:
		problems = []harness.Problem{{What: err.Error(), Fix: "then " + fix}}
	case !found:
		problems = []harness.Problem{{What: "the extension is not installed: " + in.path() + " is missing", Fix: fix}}
	case text != in.source():
		problems = []harness.Problem{{What: in.path() + " was altered, or written by another policyd", Fix: fix}}
	}
	return slices.Concat(problems, in.obstacles(), harness.CheckVersion(Name, oldestVersion))
}

// obstacles are what would keep an installed extension from guarding a session.
func (in installer) obstacles() []harness.Problem {
	return slices.Concat(
		in.excluded(in.dir, false), in.excluded(filepath.Join(in.cwd, ".pi"), true),
		in.ignored(), in.shadowed(), in.rivals(),
	)
}

func switchedOff(file, how, fix string) []harness.Problem {
	return []harness.Problem{{What: fmt.Sprintf("%s switches policyd's extension off: %s", file, how), Fix: fix}}
}

// readText reads a file without its byte order mark.
func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	return bytes.TrimPrefix(data, []byte("\uFEFF")), err
}

// excluded reads the extensions setting of a directory: "-path" beats "+path",
// which beats "!glob". A project can exclude only what it also lists.
func (in installer) excluded(dir string, project bool) []harness.Problem {
	file := filepath.Join(dir, "settings.json")
	var settings struct{ Extensions []string }
	data, err := readText(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(data)) == 0 {
		return nil
	} else if err == nil {
		err = json.Unmarshal(data, &settings)
	}
	if err != nil {
		return []harness.Problem{{What: fmt.Sprintf("cannot tell whether %s switches policyd's extension off: %v", file, err), Fix: "repair the file"}}
	}
	relative, _ := filepath.Rel(dir, in.path()) // both are absolute
	matched, listed := map[byte]string{}, !project
	for _, entry := range settings.Extensions {
		if entry == "" || !strings.Contains("-+!", entry[:1]) {
			listed = true
			continue
		}
		pattern := in.expand(entry[1:])
		globs := func(name string) bool { return entry[0] == '!' && doublestar.MatchUnvalidated(pattern, name) }
		if pattern == relative || pattern == in.path() || slices.ContainsFunc([]string{relative, in.path(), fileName}, globs) {
			matched[entry[0]] = entry
		}
	}
	culprit := matched['-']
	if culprit == "" && matched['+'] == "" {
		culprit = matched['!']
	}
	if culprit == "" || !listed {
		return nil
	}
	return switchedOff(file, fmt.Sprintf("its extensions list has %q", culprit), "remove that entry")
}

// ignored reads the ignore files as pi does: as one list in which the last match wins, in any letter case.
func (in installer) ignored() (problems []harness.Problem) {
	for _, name := range []string{".gitignore", ".ignore", ".fdignore"} {
		file := filepath.Join(in.extensions(), name)
		data, _ := readText(file) // pi, too, passes over one that it cannot read
		for i, line := range strings.Split(string(data), "\n") {
			pattern, spares := strings.CutPrefix(strings.TrimRight(line, " \r"), "!")
			if !doublestar.MatchUnvalidated(strings.ToLower(strings.TrimPrefix(pattern, "/")), fileName) {
				continue
			}
			if problems = nil; !spares {
				problems = switchedOff(fmt.Sprintf("%s:%d", file, i+1), "pi skips the files that it names", "add the line !"+fileName+" after it")
			}
		}
	}
	return problems
}

// shadowed finds an entry point that makes pi take the whole directory for one extension.
func (in installer) shadowed() []harness.Problem {
	var manifest struct{ Pi struct{ Extensions []string } }
	file := filepath.Join(in.extensions(), "package.json")
	data, _ := readText(file)
	if json.Unmarshal(data, &manifest) == nil && len(manifest.Pi.Extensions) > 0 {
		if slices.ContainsFunc(manifest.Pi.Extensions, func(entry string) bool { return filepath.Clean(entry) == fileName }) {
			return nil
		}
		return switchedOff(file, "pi loads only what its pi.extensions lists", "add "+fileName+" to the list")
	}
	for _, name := range []string{"index.ts", "index.js"} {
		if file := filepath.Join(in.extensions(), name); exists(file) {
			return switchedOff(file, "pi then loads nothing else in the directory", "rename it")
		}
	}
	return nil
}

var (
	registersTool = regexp.MustCompile(`\bregisterTool\b`)
	makesBash     = regexp.MustCompile("\\bcreateBashTool|\\bname[\"']?\\s*:\\s*[\"'`]bash[\"'`]")
)

// rivals finds, by their text, other extensions that register a bash tool.
func (in installer) rivals() (problems []harness.Problem) {
	for _, dir := range []string{in.extensions(), filepath.Join(in.cwd, ".pi", "extensions")} {
		names, _ := doublestar.Glob(os.DirFS(dir), "{*,*/index}.{ts,js}") // the pattern is well-formed
		for _, name := range names {
			file := filepath.Join(dir, name)
			if text, _ := os.ReadFile(file); file != in.path() && registersTool.Match(text) && makesBash.Match(text) {
				problems = append(problems, harness.Problem{
					What: file + " seems to register a bash tool, as policyd's extension does, and pi refuses to start with two",
					Fix:  "remove it", Warning: true,
				})
			}
		}
	}
	return problems
}
