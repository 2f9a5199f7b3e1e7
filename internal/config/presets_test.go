package config

import (
	"strings"
	"testing"
)

func TestWithPreset(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "presets: [gh]\n",
		"# mine\nask: queue # why":         "# mine\nask: queue # why\npresets: [gh]\n",
		"\ufeffask: queue\r\n":             "\ufeffask: queue\r\npresets: [gh]\r\n",
		"presets: [] # none\nask: queue\n": "presets: [gh] # none\nask: queue\n",
		"presets: GH\n":                    "presets: GH\n",
		"{ask: queue}\n":                   "",
	} {
		if got, err := WithPreset("config.yaml", text, "gh"); got != want || (err != nil) != (want == "") {
			t.Errorf("%q became %q, %v", text, got, err)
		}
	}
	if _, err := Parse("config.yaml", "ask: queue\npresets: [hg]\n"); err == nil || !strings.HasPrefix(err.Error(), `config.yaml:2: there is no preset "hg"`) {
		t.Errorf("an unknown preset: %v", err)
	}
}
