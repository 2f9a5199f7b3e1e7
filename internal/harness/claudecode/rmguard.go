package claudecode

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// rmGuardDir, in the configuration directory, holds the CLI's stand-ins for rm.
const rmGuardDir = "rm-guard"

var rmGuardName = regexp.MustCompile(`^[0-9a-f]+$`)

// setsUpRmGuard recognises the two calls by which a wrapper tries its stand-in
// for rm and puts it first on PATH:
//
//	PATH="/bin:${PATH-}" DIR/rm -f
//	\builtin export PATH=DIR"${PATH:+:$PATH}"
func (s session) setsUpRmGuard(call *syntax.CallExpr) bool {
	switch {
	case len(call.Assigns) == 1 && len(call.Args) == 2:
		a, words := call.Assigns[0], literals(call.Args)
		if words == nil || a.Name == nil || a.Value == nil || a.Index != nil {
			return false
		}
		dir, ok := strings.CutSuffix(words[0], "/rm")
		return ok && words[1] == "-f" && !a.Append && a.Name.Value == "PATH" && printed(a.Value) == `"/bin:${PATH-}"` && s.isRmGuard(dir)
	case len(call.Assigns) == 0 && len(call.Args) == 3 && slices.Equal(literals(call.Args[:2]), []string{"builtin", "export"}):
		parts := call.Args[2].Parts
		head, _ := literal(&syntax.Word{Parts: parts[:len(parts)-1]})
		dir, ok := strings.CutPrefix(head, "PATH=")
		return ok && printed(&syntax.Word{Parts: parts[len(parts)-1:]}) == `"${PATH:+:$PATH}"` && s.isRmGuard(dir)
	}
	return false
}

// isRmGuard compares text without cleaning it, since ".." may follow a link.
func (s session) isRmGuard(dir string) bool {
	name, ok := strings.CutPrefix(dir, filepath.Join(s.trustedConfig(), rmGuardDir)+"/")
	return ok && rmGuardName.MatchString(name) && !strings.Contains(dir, ":")
}
