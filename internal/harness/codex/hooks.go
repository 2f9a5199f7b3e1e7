package codex

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/policyd/policyd/internal/harness"
	"github.com/policyd/policyd/internal/harness/jsonedit"
)

const (
	hooksFile  = "hooks.json"
	configFile = "config.toml"
)

type handler struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int    `json:"timeout"`
	// Without OnFailure, Codex goes ahead when the hook fails or times out.
	OnFailure string `json:"onFailure,omitempty"`
}

// hooked lists the events to register. The long timeouts outlast a wait for approval.
var hooked = []struct {
	event string
	handler
}{
	{sessionStart, handler{Timeout: 30}},
	{userPromptSubmit, handler{Timeout: 600, OnFailure: "block"}},
	{preToolUse, handler{Timeout: 600, OnFailure: "block"}},
	{sessionEnd, handler{Timeout: 3}}, // the most that Codex allows
}

var ourCommand = regexp.MustCompile(`/policyd-hook'? codex( --managed| --home .+)?$`)

// hooksDoc reads a hooks.json. Codex refuses one with a BOM, so that is dropped.
func hooksDoc(text []byte) (jsonedit.Doc, error) {
	if text = bytes.TrimPrefix(text, []byte("\ufeff")); len(bytes.TrimSpace(text)) == 0 {
		return "{}\n", nil
	}
	var content struct {
		Hooks map[string][]struct{ Hooks []table }
	}
	err := json.Unmarshal(text, &content)
	if syntax := new(json.SyntaxError); errors.As(err, &syntax) {
		err = fmt.Errorf("line %d: %w", 1+bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n")), err)
	} else if err != nil || !gjson.ParseBytes(text).IsObject() {
		err = errors.New("it is not an object whose hooks list groups of handlers by event")
	}
	return jsonedit.Doc(text), err
}

// ours gives the paths of policyd's handlers for an event, last first.
func ours(doc jsonedit.Doc, event string) (paths [][]string) {
	for i, group := range gjson.Get(string(doc), "hooks."+event).Array() {
		for j, h := range group.Get("hooks").Array() {
			if ourCommand.MatchString(h.Get("command").Str) {
				paths = append(paths, []string{"hooks", event, strconv.Itoa(i), "hooks", strconv.Itoa(j)})
			}
		}
	}
	slices.Reverse(paths)
	return paths
}

// withHooks adds policyd's handlers last, since Codex trusts a hook by its position.
func withHooks(text []byte, site harness.Site) ([]byte, error) {
	doc, err := hooksDoc(text)
	for _, h := range hooked {
		if err != nil {
			return nil, err
		}
		h.Type, h.Command = "command", shellWords(hookWords(site))
		paths := ours(doc, h.event)
		if len(paths) == 0 {
			doc, err = doc.Append(table{"hooks": []handler{h.handler}}, "hooks", h.event)
			continue
		}
		var found handler
		group := gjson.Get(string(doc), "hooks."+h.event+"."+paths[0][2])
		old := group.Get("hooks." + paths[0][4])
		if json.Unmarshal([]byte(old.Raw), &found) != nil || found != h.handler || old.Get("async").Bool() {
			doc, err = doc.Set(h.handler, paths[0]...)
		}
		doc = doc.Delete("hooks", h.event, paths[0][2], "matcher")
	}
	return []byte(doc), err
}

// withoutHooks gives nil if nothing else is left.
func withoutHooks(text []byte) ([]byte, error) {
	doc, err := hooksDoc(text)
	if err != nil {
		return nil, err
	}
	found := false
	for _, h := range hooked {
		for _, path := range ours(doc, h.event) {
			if doc, found = doc.Delete(path...), true; doc.Empty(path[:4]...) {
				doc = doc.Delete(path[:3]...)
			}
			for depth := 2; depth > 0 && doc.Empty(path[:depth]...); depth-- {
				doc = doc.Delete(path[:depth]...)
			}
		}
	}
	if !found {
		return text, nil
	} else if doc.Empty() {
		return nil, nil
	}
	return []byte(doc), nil
}
