package policies_test

import (
	"io/fs"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/tester"

	"github.com/policyd/policyd/internal/ruleset"
	"github.com/policyd/policyd/policies"
)

func modules(t *testing.T, dir string, withTests bool) map[string]*ast.Module {
	t.Helper()
	names, _ := fs.Glob(policies.FS, dir+"/*.rego")
	parsed := map[string]*ast.Module{}
	for _, name := range names {
		if ruleset.IsTest(name) && !withTests {
			continue
		}
		text, err := policies.FS.ReadFile(name)
		if err == nil {
			parsed[name], err = ast.ParseModule(name, string(text))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if len(parsed) == 0 {
		t.Fatalf("%s has no Rego", dir)
	}
	return parsed
}

func TestRego(t *testing.T) {
	for _, dir := range []string{"hardline", "defaults", "rules"} {
		t.Run(dir, func(t *testing.T) {
			results, err := tester.NewRunner().SetModules(modules(t, dir, true)).RaiseBuiltinErrors(true).RunTests(t.Context(), nil)
			if err != nil {
				t.Fatal(err)
			}
			ran := 0
			for result := range results {
				if ran++; !result.Pass() {
					t.Errorf("%v: %v %v", result.Location, result, result.Error)
				}
			}
			if ran == 0 {
				t.Error("no test ran")
			}
		})
	}
}

// rules/ is left out, since its input has more fields than the published one.
func TestBuiltinRegoFitsTheSchema(t *testing.T) {
	for _, dir := range []string{"hardline", "defaults"} {
		compiler := ruleset.NewCompiler()
		if compiler.Compile(modules(t, dir, false)); compiler.Failed() {
			t.Error(compiler.Errors)
		}
	}
}
