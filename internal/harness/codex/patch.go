package codex

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
)

const maxPatchPaths = 4096

// patchEffects lists what a patch may do. Codex takes an indented header for a
// header in some places and for context in others; here each one counts.
func patchEffects(patch, cwd, home string) ([]action.Effect, error) {
	var effects []action.Effect
	write, updated := action.Effect{Type: action.Write}, ""
	for line := range strings.Lines(patch) {
		header, path, _ := strings.Cut(strings.TrimRight(line, "\r\n"), ":")
		path = strings.TrimPrefix(path, " ")
		switch strings.TrimSpace(header) {
		case "*** Update File":
			updated = path
			fallthrough
		case "*** Add File":
			effects = append(effects, placed(write, path, cwd, home)...)
		case "*** Delete File":
			effects = append(effects, placed(action.Effect{Type: action.Delete, NoFollow: true}, path, cwd, home)...)
		case "*** Move to": // which also carries the contents to where they can be read
			effects = append(effects, placed(action.Effect{Type: action.Read}, updated, cwd, home)...)
			effects = append(effects, placed(action.Effect{Type: action.Delete, Op: action.OpMove, NoFollow: true}, updated, cwd, home)...)
			effects = append(effects, placed(write, path, cwd, home)...)
		}
		if len(effects) > maxPatchPaths {
			return nil, fmt.Errorf("has a patch over the limit of %d paths; split it", maxPatchPaths)
		}
	}
	if len(effects) == 0 {
		return nil, errors.New(`has a patch with no "*** Add File:", "*** Update File:" or "*** Delete File:" line`)
	}
	return effects, nil
}

// placed aims an effect at every path that a name may mean: with or without the
// space around it, with "~" or "file:" read or not, and with ".." folded by text
// or left for the kernel to fold after symlinks.
func placed(effect action.Effect, name, cwd, home string) (effects []action.Effect) {
	trimmed := strings.TrimSpace(name)
	names := []string{trimmed, strings.TrimRight(name, " \t"), name}
	if trimmed == "~" || strings.HasPrefix(trimmed, "~/") {
		names = append(names, home+trimmed[1:])
	} else if u, err := url.Parse(trimmed); err == nil && u.Scheme == "file" {
		names = append(names, u.Path)
	}
	var paths []string
	for _, path := range names {
		if !filepath.IsAbs(path) {
			path = cwd + "/" + path
		}
		if paths = append(paths, filepath.Clean(path)); strings.Contains(path+"/", "/../") {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	for _, effect.Path = range slices.Compact(paths) {
		effects = append(effects, effect)
	}
	return effects
}

// heredoc is a command that Codex applies as a patch, without a shell.
type heredoc struct{ dir, patch string }

var heredocStart = regexp.MustCompile(`^\s*(?:cd +([\w./+@-]+|'[^'\n]+'|"[^"'\n$\\` + "`" + `]+") *&& *)?apply_?patch *<< *(\w+|'\w+'|"\w+") *\n`)

func parseHeredoc(command string) (heredoc, bool) {
	m := heredocStart.FindStringSubmatch(command)
	if m == nil {
		return heredoc{}, false
	}
	patch, rest, closed := strings.Cut(command[len(m[0]):]+"\n", "\n"+strings.Trim(m[2], `'"`)+"\n")
	doc := heredoc{patch: patch}
	if doc.dir = m[1]; strings.ContainsAny(m[1], `'"`) {
		doc.dir = m[1][1 : len(m[1])-1]
	}
	return doc, closed && strings.TrimSpace(rest) == "" && !strings.HasPrefix(doc.dir, "-") && !strings.HasPrefix(doc.dir, "~")
}

func (h heredoc) dirFrom(cwd string) string {
	if filepath.IsAbs(h.dir) {
		return h.dir
	}
	return cwd + "/" + h.dir
}

// String is the command in a form that expands nothing, should it reach a shell after all.
func (h heredoc) String() string {
	end := "PATCH"
	for n := 0; strings.Contains(h.patch, end); n++ {
		end = fmt.Sprintf("PATCH_%x", sha256.Sum256(fmt.Append(nil, n, h.patch)))
	}
	text := "apply_patch <<'" + end + "'\n" + h.patch + "\n" + end
	if h.dir != "" {
		return "cd " + quote(h.dir) + " && " + text
	}
	return text
}
