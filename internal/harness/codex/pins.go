package codex

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const pinMark = " # policyd"

// pins are the requirements that keep a user or a project from dropping the hook,
// rewriting a command after it, or typing into a running shell.
var pins = []struct{ key, value string }{
	{"allow_managed_hooks_only", "true"},
	{"features.unified_exec_tty", "false"},
	{"features.hooks", "true"},
}

var pinLine = regexp.MustCompile(`(?m)\b[\w.]+ = \w+` + pinMark + `\r?\n`)

func withoutPins(text []byte) []byte {
	if rest := pinLine.ReplaceAll(text, nil); len(rest) > 0 || len(text) == 0 {
		return rest
	}
	return nil
}

// withPins adds a marked line for each pin that is missing, and changes no other.
func withPins(data []byte) ([]byte, error) {
	text, newline := string(data), "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	for _, pin := range pins {
		entries, err := readTOML([]byte(text))
		if err != nil {
			return nil, err
		}
		find := func(key string) int { return slices.IndexFunc(entries, func(e entry) bool { return e.key == key }) }
		if i := find(pin.key); i >= 0 && entries[i].value == pin.value {
			continue
		} else if i >= 0 {
			return nil, fmt.Errorf("policyd needs %s = %s; change or remove that line", pin.key, pin.value)
		}
		at, key := len(text)-len(strings.TrimPrefix(text, "\ufeff")), pin.key
		if section, name, dotted := strings.Cut(key, "."); dotted && find(section) >= 0 {
			header := entries[find(section)]
			if header.value != nil {
				return nil, fmt.Errorf("write %s as a [%[1]s] table, so that policyd can add to it", section)
			}
			if !strings.Contains(text[header.to:], "\n") {
				text += newline
			}
			at, key = header.to+strings.Index(text[header.to:], "\n")+1, name
		}
		text = text[:at] + key + " = " + pin.value + pinMark + newline + text[at:]
	}
	return []byte(text), nil
}
