package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/credential"
)

// presets give a program its token, as a placeholder, and allow the hosts that take it.
var presets = map[string]credential.Credential{
	"gh": {
		Name: "gh", Env: "GH_TOKEN", Hosts: []string{"api.github.com:443", "uploads.github.com:443"},
		From: credential.Source{Command: []string{"gh", "auth", "token", "--hostname", "github.com"}},
	},
}

// expandPresets adds the rules and credentials that the presets, on a line, stand for.
// A credential of the same name that the file spells out is kept instead.
func (f *File) expandPresets(line int) error {
	for i, name := range f.Presets {
		name = strings.ToLower(name)
		c, ok := presets[name]
		if !ok {
			return fmt.Errorf("there is no preset %q; policyd has %s", name, strings.Join(slices.Sorted(maps.Keys(presets)), ", "))
		}
		if f.Presets[i] = name; slices.Contains(f.Presets[:i], name) {
			continue
		}
		f.Rules = append(f.Rules, Rule{ID: "preset-" + name, Allow: &Condition{Net: slices.Clone(c.Hosts)}, Line: line})
		if !slices.ContainsFunc(f.Credentials, func(own credential.Credential) bool { return own.Name == c.Name }) {
			f.Credentials = append(f.Credentials, c)
		}
	}
	return nil
}

var emptyPresets = regexp.MustCompile(`(?m)^presets:[ \t]*\[[ \t]*\]`)

// WithPreset returns a config file with a preset added and every other byte
// kept, or the same text if it has the preset.
func WithPreset(name, text, preset string) (string, error) {
	has := func(text string) (bool, error) {
		plain, err := Text(name, []byte(text))
		if err != nil {
			return false, err
		}
		f, err := Parse(name, plain)
		return err == nil && slices.Contains(f.Presets, preset), err
	}
	if ok, err := has(text); ok || err != nil {
		return text, err
	}
	if err := (&File{Presets: []string{preset}}).expandPresets(0); err != nil {
		return "", err
	}
	entry, end := "presets: ["+preset+"]", "\n"
	if strings.Contains(text, "\r\n") {
		end = "\r\n"
	}
	edited := emptyPresets.ReplaceAllLiteralString(text, entry)
	if edited == text {
		if text != "" && !strings.HasSuffix(text, "\n") {
			edited += end
		}
		edited += entry + end
	}
	if ok, _ := has(edited); !ok {
		return "", &Error{File: name, Message: "policyd cannot add a line to this file as it is laid out; add `" + entry + "` yourself"}
	}
	return edited, nil
}
