package config_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/config"
)

func parse(data string) (*config.File, error) {
	text, err := config.Text("c.yaml", []byte(data))
	if err != nil {
		return nil, err
	}
	return config.Parse("c.yaml", text)
}

func TestSpellingsOfOneFile(t *testing.T) {
	const clean = "mode: observe\nbox: {mode: off}\nrules:\n  - ask: {command: git push}\n    except: {tool: Bash}\n"
	want := &config.File{Mode: config.ModeObserve, Box: config.Box{Mode: config.BoxOff}, Rules: []config.Rule{{
		Ask: &config.Condition{Command: []string{"git push"}}, Except: []config.Condition{{Tool: []string{"Bash"}}}, Line: 4,
	}}}
	for _, text := range []string{
		clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), clean + "\n\n# end", strings.Replace(clean, "observe", "Observe", 1),
		strings.NewReplacer("git push", "[git push]", "{tool: Bash}", "[{tool: [Bash]}]").Replace(clean),
	} {
		if got, err := parse(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestFilesThatSayNothing(t *testing.T) {
	for _, text := range []string{"", "\ufeff\r\n", "# nothing\n", "---\n", "rules:\n"} {
		if got, err := parse(text); err != nil || !reflect.DeepEqual(got, new(config.File)) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"version: 1\r\n\r\nmod: observe":                     `c.yaml:3: unknown key "mod"`,
		"rules:\n- deny: {comand: a}":                        `c.yaml:2: unknown key "comand"`,
		"rules:\n- deny: {command: a}\n  except: {tol: a}":   `c.yaml:3: unknown key "tol"`,
		"rules:\n- deny: {command: a}\n  ask: {command: a}":  "c.yaml:2: a rule needs exactly one",
		"rules:\n- deny: {command: }":                        "c.yaml:2:",
		"rules:\n- deny: {command: {a: b}}":                  "c.yaml:2:",
		"rules:\n- deny: make":                               "c.yaml:2:",
		"rules:\n- deny: {command: a, outside: true}":        "c.yaml:2: outside",
		"rules: []\nrules: []":                               "c.yaml:2:",
		"ask: queue\n---\nmode: observe":                     "c.yaml:3: a second",
		"\nmode: watch":                                      "c.yaml:2: mode",
		"approvals:\n  wait: 10m":                            "c.yaml:2: approvals.wait",
		"approvals:\n  wait: 120":                            "c.yaml:2: approvals.wait",
		"approvals:\n  webhook: hooks.example":               "c.yaml:2: approvals.webhook",
		"version: 2":                                         "c.yaml:1: version",
		"network:\n  allow_private:\n  - 10.0.0.0/8\n  - no": "c.yaml:4:",
		"\xff\xfem\x00":                                      "UTF-8",
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
