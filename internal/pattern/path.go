package pattern

import (
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/zone"
)

// Path is a pattern for files. Whatever it matches, it also matches all below.
type Path struct {
	// Types are the effects that it applies to.
	Types []action.EffectType `json:"types"`
	// Regex matches the absolute path or, if Relative, the path within a work tree.
	Regex    string `json:"regex"`
	Relative bool   `json:"relative"`
	// Base is the directory before the first wildcard, and Rest what follows it, if anything.
	Base string `json:"base"`
	Rest string `json:"rest"`

	// Tree says that it was written as a directory's contents, with a final "/**" or "/".
	Tree bool `json:"-"`

	needle string
}

func parsePath(text, home string, types ...action.EffectType) (Path, error) {
	for _, prefix := range []string{"~", "$HOME", "${HOME}"} {
		if rest, ok := strings.CutPrefix(text, prefix); ok && (rest == "" || rest[0] == '/') {
			text = Escape(home) + rest
		}
	}
	if text == "" || text[0] == '~' || text[0] == '$' || slices.Contains(strings.Split(text, "/"), "..") {
		return Path{}, fmt.Errorf(`%q can never match: a path starts with "/", "~/" or a name in the workspace, and has no ".."`, text)
	}
	p := Path{Types: types, Relative: !path.IsAbs(text), Tree: strings.HasSuffix(text, "/**") || strings.HasSuffix(text, "/")}
	text = path.Clean(text)
	// The added name makes SplitPattern treat the last one as a directory if it is literal.
	p.Base, p.Rest = doublestar.SplitPattern(strings.TrimSuffix(text, "/") + "/**")
	for p.Rest == "**" || strings.HasSuffix(p.Rest, "/**") || p.Rest == "**/**" {
		p.Rest = strings.TrimSuffix(strings.TrimSuffix(p.Rest, "**"), "/")
	}
	if p.Base == "." {
		p.Base = ""
	}
	if !p.Relative {
		p.Base = zone.Resolve(p.Base)
	}
	g, err := translate(strings.TrimPrefix(strings.TrimSuffix(path.Join(Escape(p.Base), p.Rest), "/")+"/**", onlyIf(p.Relative, "/")), true)
	p.Regex, p.needle = g.whole(onlyIf(runtime.GOOS == "darwin", "i")), g.needle
	return p, err
}

func onlyIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// Bases returns the absolute directories at which the pattern starts.
func (p Path) Bases(trees []string) []string {
	if !p.Relative {
		return []string{p.Base}
	}
	bases := make([]string, len(trees))
	for i, tree := range trees {
		bases[i] = path.Join(tree, p.Base)
	}
	return bases
}

// Globs returns the pattern as absolute doublestar globs.
func (p Path) Globs(trees []string) []string {
	globs := p.Bases(trees)
	for i, base := range globs {
		globs[i] = path.Join(Escape(base), p.Rest)
	}
	return globs
}
