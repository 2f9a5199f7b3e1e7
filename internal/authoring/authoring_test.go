package authoring_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/authoring"
	"github.com/policyd/policyd/internal/home"
	"github.com/policyd/policyd/internal/zone"
	"github.com/policyd/policyd/policies"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// draft saves files, given as name and text in turn, in a scratch user's policy directory.
func draft(t *testing.T, files ...string) (authoring.Site, []string) {
	root := zone.Resolve(t.TempDir())
	t.Setenv("HOME", root+"/home")
	t.Setenv("TMPDIR", root+"/tmp")
	must(t, os.MkdirAll(root+"/tmp", 0o700))
	dir := root + "/home/.policyd"
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(files[i+1]), 0o600))
	}
	return authoring.Site{Home: home.Dir(dir), Managed: root + "/etc", UserHome: root + "/home"}, []string{dir}
}

// deny puts the first condition on line 3.
func deny(conditions ...string) string {
	return "package policyd\ndeny contains \"no\" if {\n" + strings.Join(conditions, "\n") + "\n}\n"
}

// rules puts the first rule on line 2.
func rules(each ...string) string { return "rules:\n- " + strings.Join(each, "\n- ") + "\n" }

const (
	git, push  = `input.command.program == "git"`, `input.command.subcommand == "push"`
	someEffect = "some effect in input.effects"
)

func TestLint(t *testing.T) {
	// A row with no line is one that must raise no alarm.
	for _, c := range []struct {
		file, text string
		line       int
		want       string
	}{
		{"p.rego", "package main", 1, "never be evaluated"},
		{"p.rego", deny(`input.comand.program == "x"`), 3, "comand"},
		{"p.rego", deny(someEffect, `effect.typ == "read"`), 4, "typ"},
		{"p.rego", deny("every e in input.effects {", `e.zon == "home"`, "}"), 4, "zon"},
		{"p.rego", "package policyd\ndenny contains \"no\" if input.boxed", 2, "denny can never fire"},
		{"p.rego", "package policyd\nviolation contains \"no\" if input.boxed", 2, "violation can never fire"},
		{"p.rego", "package lib.a\ndeny contains \"no\" if input.boxed", 2, "lib package"},
		{"p.rego", deny(someEffect, `effect.type == "remove"`), 4, `never "remove"`},
		{"p.rego", deny(someEffect, `startswith(effect.path, "~/a")`), 4, "absolute"},
		{"p.rego", deny(`input.command.program == "sudo"`), 3, "wrappers"},
		{"p.rego", deny("false"), 3, "is false"},
		{"config.yaml", rules("{allow: {command: make}}", "{ask: {command: make}}"), 2, "the ask at line 3"},
		{"p.rego", deny(`input.effects[_].zone in {"home", "root"}`), 3, `never "root"`},
		{"p.rego", deny("c := input.command", `"git push" == c.program`), 4, "one base name"},
		{"p.rego", deny(`input.command.words == "push"`), 3, "never be equal"},
		{"p.rego", deny(git, `input.command.program == "hg"`), 4, "cannot be both"},
		{"p.rego", deny(git, push, `"-f" in input.command.flags`), 5, "--force"},
		{"p.rego", deny(`input.command.program == "rm"`, `input.command.flags[_] == "-rf"`), 4, "--recursive"},
		{"p.rego", deny(`"--env=prod" in input.command.flags`), 3, `"--env"`},
		{"p.rego", deny(git, push, `"--force" in input.command.flags`), 0, ""},
		{"p.rego", deny(git, push, "some f in input.command.flags", `f in {"-f", "--force"}`), 0, ""},
		{"p.rego", deny(git, `"-p" in input.command.flags`), 0, ""},
		{"p.rego", deny(`"-f" in input.command.flags`, `input.args.type == "remove"`), 0, ""},
		{"p.rego", deny(`input.command.words[_] == "a"`, `input.command.words[_] == "b"`), 0, ""},
		{"p.rego", deny(`[1 | some e in input.effects; e.type == "read"] == [1 | some e in input.args.l; e.type == "x"]`), 0, ""},
		{"p.rego", deny("count(task) > 0") + "task contains w if some w in input.command.words\nspare := 1", 0, ""},
		{"p.rego", "package policyd\nask contains {\"id\": \"a\"} if input.boxed\nask contains {\"id\": \"a\"} if input.outside", 0, ""},
		{"config.yaml", "version: 1\nrulez: []", 2, "unknown key"},
		{"config.yaml", rules("{ask: {command: git push -f}, except: {command: git push}}"), 2, "its except"},
		{"config.yaml", rules("{ask: {command: [a, b]}, except: [{command: a}, {command: b}]}"), 2, "its except"},
		{"config.yaml", rules("{deny: {read: ~/a/b/*.c}, except: {read: ~/a}}"), 2, "its except"},
		{"config.yaml", rules("allow: {command: make}", "deny: {command: make}"), 2, "deny at line 3"},
		{"config.yaml", rules("deny: {net: '*.example.com'}", "allow: {net: GET a.example.com/x}"), 3, "deny at line 2"},
		{"config.yaml", rules("{id: a, ask: {command: a}}", "{id: a, ask: {command: b}}"), 3, "already used"},
		{"config.yaml", rules("{ask: {command: [a, b]}, except: {command: a}}", "{ask: {read: ~/ab}, except: [{read: ~/a}, {write: ~/ab}]}"), 0, ""},
		{"config.yaml", rules("allow: {command: make}", "deny: {command: make install}", "deny: {command: make, write: /etc}"), 0, ""},
		{"config.yaml", rules("allow: {command: make test}", "{deny: {command: make}, except: {command: make test}}"), 0, ""},
		{"config.yaml", rules("allow: {net: example.com}", "deny: {net: [POST example.com, 'example.com:22', '*.example.com']}"), 0, ""},
		{"more/p.rego", deny(git), 1, "subdirectory"},
		{"policy.yaml", rules("deny: {command: a}"), 1, "never loaded"},
		{"config.json", `{"rules": []}`, 1, "never loaded"},
		{"a_test.yaml", "- {command: ls, verdict: allow}\n- {command: ls, expect: allow}", 2, "unknown key"},
		{"state/policy/a.json", `{"rules": []}`, 0, ""},
		{"config.yaml.bak", rules("deny: {command: a}"), 0, ""},
		{"ci.yaml", "jobs: {}", 0, ""},
	} {
		t.Run(c.file, func(t *testing.T) {
			site, dirs := draft(t, c.file, c.text, "base.rego", "package policyd")
			l, err := site.Lint(dirs)
			must(t, err)
			got := fmt.Sprint(l.Problems)
			found := len(l.Problems) == 1 && strings.Contains(got, fmt.Sprintf("/%s:%d: ", c.file, c.line)) && strings.Contains(got, c.want)
			if c.line == 0 && len(l.Problems) > 0 || c.line > 0 && !found {
				t.Errorf("%s\nwant line %d and %q, got %s", c.text, c.line, c.want, got)
			}
		})
	}
}

func TestLintRaisesNoAlarmAtTheBuiltInRules(t *testing.T) {
	for _, layer := range []string{"hardline", "defaults"} {
		entries, err := policies.FS.ReadDir(layer)
		must(t, err)
		var files []string
		for _, entry := range entries {
			text, err := policies.FS.ReadFile(layer + "/" + entry.Name())
			must(t, err)
			if !strings.HasSuffix(entry.Name(), "_test.rego") {
				files = append(files, entry.Name(), strings.ReplaceAll(string(text), "policyd."+layer, "policyd"))
			}
		}
		site, dirs := draft(t, files...)
		l, err := site.Lint(dirs)
		must(t, err)
		for _, p := range l.Problems {
			t.Errorf("%s: %v", layer, p)
		}
	}
}

func TestFailuresAreReported(t *testing.T) {
	for _, c := range []struct{ want, policy, file, text string }{
		{"a_test.yaml:2: make: want allow", deny(`input.command.program == "make"`), "a_test.yaml", "- {command: ls, verdict: allow}\n- {command: make, verdict: allow}"},
		{"want deny by other", deny("input.boxed"), "a_test.yaml", "- {command: ls, verdict: deny, rule: other}"},
		{"The policy has an error", deny("to_number(input.line) > 1"), "a_test.yaml", "- {command: ls, verdict: deny}"},
		{"it must be allow, ask or deny", deny(git), "a_test.yaml", "- {command: ls}"},
		{"either a command", deny(git), "a_test.yaml", "- {command: ls, tool: Read, verdict: allow}"},
		{"a_test.rego:2: test_a", deny(git), "a_test.rego", "package policyd\ntest_a if count(deny) == 1 with input as {}"},
		{"p.rego:1: cannot load", "package main", "a_test.yaml", "- {command: ls, verdict: allow}"},
	} {
		site, dirs := draft(t, "p.rego", c.policy, c.file, c.text)
		tested, err := site.Test(t.Context(), dirs)
		must(t, err)
		var out strings.Builder
		if tested.Print(&out); tested.Failed != 1 || !strings.Contains(out.String(), c.want) {
			t.Errorf("want %q, got %s", c.want, &out)
		}
	}
}

func TestTheManualsExamples(t *testing.T) {
	manual, err := os.ReadFile("../../docs/policies.md")
	must(t, err)
	examples := strings.Split(string(manual), "\n### ")[1:]
	if len(examples) == 0 {
		t.Fatal("the manual has no example")
	}
	block := regexp.MustCompile("(?s)```\\w+\n# (\\S+)\n(.*?)```")
	for _, example := range examples {
		title, _, _ := strings.Cut(example, "\n")
		t.Run(title, func(t *testing.T) {
			var files []string
			for _, m := range block.FindAllStringSubmatch(example, -1) {
				files = append(files, m[1], m[2])
			}
			site, dirs := draft(t, files...)
			linted, err := site.Lint(dirs)
			must(t, err)
			tested, err := site.Test(t.Context(), dirs)
			must(t, err)
			var out strings.Builder
			if tested.Print(&out); len(linted.Problems)+tested.Failed > 0 {
				t.Errorf("%v\n%s", linted.Problems, &out)
			}
		})
	}
}
