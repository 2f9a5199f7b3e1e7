package codex

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/action"
)

func TestPatchEffects(t *testing.T) {
	for patch, want := range map[string]string{
		"*** Add File: a\n+*** Add File: b":      "write /p/a",
		" *** Delete File: /x:y \r\n":            "delete /x:y, delete /x:y ",
		"*** Update File: a\n*** Move to: ../b":  "write /p/a, read /p/a, delete /p/a, write /b, write /p/../b",
		"*** Add File: ~/a":                      "write /h/a, write /p/~/a",
		"*** Begin Patch\n+nothing\n*** End ...": "",
	} {
		effects, err := patchEffects(patch, "/p", "/h")
		var got []string
		for _, e := range effects {
			got = append(got, e.String())
		}
		if strings.Join(got, ", ") != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q (%v), want %q", patch, got, err, want)
		}
	}
}

func TestOnlyALoneHeredocIsAPatch(t *testing.T) {
	for command, want := range map[string]bool{
		"apply_patch <<'E'\nx\nE\n": true, `cd "a b" && applypatch <<E` + "\nx\nE": true,
		"apply_patch <<'E'\nx\nE\nls\nE": false, "apply_patch <<'E' && ls\nx\nE": false, "ls; apply_patch <<E\nx\nE": false,
		"cd $(ls) && apply_patch <<E\nx\nE": false, "apply_patch <<E\nx": false,
	} {
		if _, got := parseHeredoc(command); got != want {
			t.Errorf("%q: got %t", command, got)
		}
	}
}

func FuzzPatch(f *testing.F) {
	f.Add("*** Update File: a\n*** Move to: b\n@@\n+PATCH\n+$(x)", "name")
	f.Fuzz(func(t *testing.T, text, name string) {
		if name = strings.TrimSpace(name); name == "" || strings.Contains(name, "\n") || filepath.IsAbs(name) {
			name = "plain"
		}
		patch := text + "\n*** Add File: " + name + "\n" + text
		effects, err := patchEffects(patch, "/p", "/h")
		if err == nil && !slices.ContainsFunc(effects, func(e action.Effect) bool { return e.Path == filepath.Join("/p", name) }) {
			t.Fatalf("%q is not among %v", name, effects)
		}
		doc, ok := parseHeredoc("cd x && apply_patch <<EOF\n" + patch + "\nEOF")
		if !ok {
			return
		}
		if again, _ := parseHeredoc(doc.String()); again != doc {
			t.Fatalf("%+v came back as %+v", doc, again)
		}
		// This parser drops NUL and CR, which bash does not.
		file, err := syntax.NewParser().Parse(strings.NewReader(doc.String()), "")
		if err == nil && !strings.ContainsAny(patch, "\x00\r") && len(file.Stmts) != 1 {
			t.Fatalf("a shell would find more in %q", doc)
		}
	})
}
