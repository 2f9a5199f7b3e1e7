// Package jsonedit adds to and removes from a JSON document that a person
// keeps, leaving every other byte as it is.
package jsonedit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Doc is the text of a valid JSON object, with or without a BOM. A path into it
// is a list of keys and decimal indexes. Of repeated keys the last counts, as in
// JavaScript.
type Doc string

// span is a value's place in the text. A member begins at its key.
type span struct {
	key               string
	begin, value, end int
}

var firstIndent = regexp.MustCompile(`\n([ \t]+)"`)

func (d Doc) children(parent span) []span {
	var children []span
	container := gjson.Parse(string(d[parent.value:parent.end]))
	if container.Type != gjson.JSON {
		return nil
	}
	container.ForEach(func(key, value gjson.Result) bool {
		at := parent.value + value.Index
		child := span{strconv.Itoa(len(children)), at, at, at + len(value.Raw)}
		if container.IsObject() {
			child.key, child.begin = key.Str, parent.value+key.Index
		}
		children = append(children, child)
		return true
	})
	return children
}

// find gives the value at the longest leading part of path that exists, and the rest of path.
func (d Doc) find(path []string) (span, []string) {
	at := span{value: strings.Index(string(d), "{"), end: strings.LastIndex(string(d), "}") + 1}
next:
	for len(path) > 0 {
		for _, child := range slices.Backward(d.children(at)) {
			if child.key == path[0] {
				at, path = child, path[1:]
				continue next
			}
		}
		break
	}
	return at, path
}

// Set replaces the value at path, or adds it with any objects that lead to it.
func (d Doc) Set(value any, path ...string) (Doc, error) {
	at, missing := d.find(path)
	if len(missing) == 0 {
		text, err := d.encode(value, d.indentAt(at.begin), d.multiline())
		return d[:at.value] + text + d[at.end:], err
	}
	if d[at.value] != '{' {
		return d, fmt.Errorf("%s is not an object", strings.Join(path[:len(path)-len(missing)], "."))
	}
	for _, key := range slices.Backward(missing[1:]) {
		value = map[string]any{key: value}
	}
	key, err := d.encode(missing[0], "", false)
	if err != nil {
		return d, err
	}
	return d.insert(at, key+": ", value)
}

// Append adds a value to the end of the array at path, which it makes if need be.
func (d Doc) Append(value any, path ...string) (Doc, error) {
	at, missing := d.find(path)
	switch {
	case len(missing) > 0:
		return d.Set([]any{value}, path...)
	case d[at.value] != '[':
		return d, fmt.Errorf("%s is not an array", strings.Join(path, "."))
	}
	return d.insert(at, "", value)
}

// Delete removes the member or element at path, if there is one.
func (d Doc) Delete(path ...string) Doc {
	at, missing := d.find(path)
	if len(missing) > 0 {
		return d
	}
	parent, _ := d.find(path[:len(path)-1])
	siblings := d.children(parent)
	switch i := slices.Index(siblings, at); {
	case i > 0:
		return d[:siblings[i-1].end] + d[at.end:]
	case len(siblings) > 1:
		return d[:at.begin] + d[siblings[1].begin:]
	}
	return d[:parent.value+1] + d[parent.end-1:]
}

// Empty reports whether path holds an object or array with nothing in it.
func (d Doc) Empty(path ...string) bool {
	at, missing := d.find(path)
	return len(missing) == 0 && (d[at.value] == '{' || d[at.value] == '[') && len(d.children(at)) == 0
}

// insert lays a new last child out as its siblings are.
func (d Doc) insert(parent span, label Doc, value any) (Doc, error) {
	if children := d.children(parent); len(children) > 0 {
		last := children[len(children)-1]
		gap := d[len(strings.TrimRight(string(d[:last.begin]), " \t\r\n")):last.begin]
		text, err := d.encode(value, d.indentAt(last.begin), strings.Contains(string(gap), "\n"))
		return d[:last.end] + "," + gap + label + text + d[last.end:], err
	}
	outer := d.indentAt(parent.value)
	multiline := d.multiline() || d.Empty()
	text, err := d.encode(value, outer+d.step(), multiline)
	if text = label + text; multiline {
		text = Doc(d.newline()+outer+d.step()) + text + Doc(d.newline()+outer)
	}
	return d[:parent.value+1] + text + d[parent.end-1:], err
}

func (d Doc) encode(value any, indent string, multiline bool) (Doc, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if multiline {
		enc.SetIndent(indent, d.step())
	}
	err := enc.Encode(value)
	return Doc(strings.ReplaceAll(strings.TrimSpace(buf.String()), "\n", d.newline())), err
}

func (d Doc) multiline() bool { return strings.Contains(strings.TrimSpace(string(d)), "\n") }

func (d Doc) newline() string {
	if strings.Contains(string(d), "\r\n") {
		return "\r\n"
	}
	return "\n"
}

func (d Doc) step() string {
	if m := firstIndent.FindStringSubmatch(string(d)); m != nil {
		return m[1]
	}
	return "  "
}

func (d Doc) indentAt(offset int) string {
	line := string(d[strings.LastIndex(string(d[:offset]), "\n")+1 : offset])
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}
