// Package config reads config.yaml, and reports each fault with its line.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"github.com/policyd/policyd/internal/budget"
	"github.com/policyd/policyd/internal/credential"
)

// Values of the keys that take one of a few words.
const (
	ModeEnforce = "enforce"
	ModeObserve = "observe"
	AskDialog   = "dialog"
	AskQueue    = "queue"
	BoxRequired = "required"
	BoxOff      = "off"
)

// File is one config.yaml. A key that was left out has its zero value.
type File struct {
	Version     int                     `yaml:"version"`
	Mode        string                  `yaml:"mode"`
	Ask         string                  `yaml:"ask"`
	Approvals   Approvals               `yaml:"approvals"`
	Rules       []Rule                  `yaml:"rules"`
	Budgets     []budget.Budget         `yaml:"budgets"`
	Caps        []budget.Cap            `yaml:"caps"`
	Credentials []credential.Credential `yaml:"credentials"`
	Presets     List[string]            `yaml:"presets"`
	Network     Network                 `yaml:"network"`
	Box         Box                     `yaml:"box"`
	// UserAllowRules, when false in managed config, turns the user's allow rules off.
	UserAllowRules *bool `yaml:"user_allow_rules"`
}

// Bounds on approvals.wait. Hooks are registered with a timeout of 10 minutes,
// past which some harnesses run the call.
const (
	DefaultWait = 2 * time.Minute
	MaxWait     = 9 * time.Minute
)

// Approvals configures the queue of asks.
type Approvals struct {
	// Wait is how long a call is held for an approver who is watching, such as "2m".
	Wait string `yaml:"wait"`
	// Webhook is a URL that is told of each queued ask.
	Webhook string `yaml:"webhook"`
	// Notify, unless false, shows each queued ask on the desktop.
	Notify *bool `yaml:"notify"`
}

func (a *Approvals) validate() (string, error) {
	a.Wait = strings.ToLower(a.Wait)
	if wait, err := time.ParseDuration(a.Wait); a.Wait != "" && (err != nil || wait < 0 || wait > MaxWait) {
		return "approvals.wait", fmt.Errorf("approvals.wait is %q; it must be a time from 0s to 9m, such as 90s, since a harness gives a hook 10 minutes", a.Wait)
	}
	if u, err := url.Parse(a.Webhook); a.Webhook != "" && (err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https") {
		return "approvals.webhook", errors.New("approvals.webhook must be a URL that starts with https:// or http://")
	}
	return "", nil
}

// Network configures the proxy.
type Network struct {
	AllowPrivate []string `yaml:"allow_private"`
	ExtraCA      string   `yaml:"extra_ca"`
}

// Box configures the box.
type Box struct {
	Mode string `yaml:"mode"`
	// KeepEnv names variables that enter the box although they look like secrets.
	KeepEnv []string `yaml:"keep_env"`
	// Publish lists the ports of a box that the host's loopback leads to.
	Publish []int `yaml:"publish"`
	// Idle is how long a session's processes outlive its last command, such as "30m".
	Idle string `yaml:"idle"`
}

// Error is a fault in a file that a person wrote.
type Error struct {
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"` // 0 when the fault has no line
	Message string `json:"message"`
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Message
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message)
}

// Text returns a file's text without its byte order mark and with plain line ends.
func Text(name string, data []byte) (string, error) {
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return "", &Error{File: name, Message: "the file is not UTF-8 text; save it as UTF-8"}
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), "\ufeff")), nil
}

// Decode reads the one YAML document in text into v, refusing unknown keys. It
// returns the document's tree, which is nil for an empty file.
func Decode(name, text string, v any) (ast.Node, error) {
	parsed, err := parser.ParseBytes([]byte(text), 0)
	if err != nil {
		return nil, yamlError(name, err)
	}
	docs := slices.DeleteFunc(parsed.Docs, func(d *ast.DocumentNode) bool { return d.Body == nil || d.Body.Type() == ast.DirectiveType })
	if len(docs) == 0 {
		return nil, nil
	}
	if len(docs) > 1 {
		return nil, &Error{name, docs[1].Body.GetToken().Position.Line, `a second YAML document starts here; remove the "---" above it`}
	}
	if err := yaml.NodeToValue(docs[0].Body, v, yaml.Strict()); err != nil {
		return nil, yamlError(name, err)
	}
	return docs[0].Body, nil
}

func yamlError(name string, err error) error {
	var located yaml.Error
	if errors.As(err, &located) && located.GetToken() != nil {
		message := located.GetMessage()
		var mismatch *yaml.TypeError
		if errors.As(err, &mismatch) {
			message = fmt.Sprintf("%q is the wrong kind of value here (want %s)", mismatch.Token.Value, mismatch.DstType.Kind())
		}
		return &Error{name, located.GetToken().Position.Line, strings.Replace(message, "unknown field", "unknown key", 1)}
	}
	return &Error{File: name, Message: err.Error()}
}

// LineOf returns the line of the node at a path such as "$.rules[2]", or 0.
func LineOf(doc ast.Node, format string, args ...any) int {
	path, err := yaml.PathString(fmt.Sprintf(format, args...))
	if err != nil {
		return 0
	}
	node, err := path.FilterNode(doc)
	if err != nil || node == nil {
		return 0
	}
	return node.GetToken().Position.Line
}

// Parse reads a config.yaml. Its error is an *Error.
func Parse(name, text string) (*File, error) {
	f := new(File)
	doc, err := Decode(name, text, f)
	if err != nil {
		return nil, err
	}
	if doc == nil {
		return f, nil
	}
	for i := range f.Rules {
		f.Rules[i].Line = LineOf(doc, "$.rules[%d]", i)
	}
	if at, err := f.validate(); err != nil {
		return nil, &Error{name, LineOf(doc, "$.%s", at), err.Error()}
	}
	line := LineOf(doc, "$.presets")
	if err := f.expandPresets(line); err != nil {
		return nil, &Error{name, line, err.Error()}
	}
	return f, nil
}

// validate returns the first fault and the path of the key that has it.
func (f *File) validate() (string, error) {
	if f.Version != 0 && f.Version != 1 {
		return "version", fmt.Errorf("version %d is not one that this policyd reads; it reads version 1", f.Version)
	}
	for _, c := range []struct {
		key   string
		value *string
		words []string
	}{
		{"mode", &f.Mode, []string{ModeEnforce, ModeObserve}},
		{"ask", &f.Ask, []string{AskDialog, AskQueue}},
		{"box.mode", &f.Box.Mode, []string{BoxRequired, BoxOff}},
	} {
		if *c.value = strings.ToLower(*c.value); *c.value != "" && !slices.Contains(c.words, *c.value) {
			return c.key, fmt.Errorf("%s is %q; it must be %s", c.key, *c.value, strings.Join(c.words, " or "))
		}
	}
	for i, port := range f.Box.Publish {
		if port < 1 || port > 65535 {
			return fmt.Sprintf("box.publish[%d]", i), fmt.Errorf("%d is not a port; one is from 1 to 65535", port)
		}
	}
	f.Box.Idle = strings.ToLower(f.Box.Idle)
	if idle, _ := time.ParseDuration(f.Box.Idle); f.Box.Idle != "" && idle < time.Second {
		return "box.idle", fmt.Errorf("box.idle is %q; it must be a time of 1s or more, such as 30m or 8h", f.Box.Idle)
	}
	for i, cidr := range f.Network.AllowPrivate {
		if _, err := parsePrefix(cidr); err != nil {
			return fmt.Sprintf("network.allow_private[%d]", i), fmt.Errorf("%q is not an address range such as 10.0.0.0/8", cidr)
		}
	}
	for _, check := range []func() (string, error){
		f.Approvals.validate, each("rules", f.Rules), each("budgets", f.Budgets), each("caps", f.Caps), each("credentials", f.Credentials),
	} {
		if at, err := check(); err != nil {
			return at, err
		}
	}
	return "", nil
}

func each[T interface{ Validate() error }](key string, items []T) func() (string, error) {
	return func() (string, error) {
		for i, item := range items {
			if err := item.Validate(); err != nil {
				return fmt.Sprintf("%s[%d]", key, i), err
			}
		}
		return "", nil
	}
}

// Prefixes returns AllowPrivate, parsed.
func (n Network) Prefixes() []netip.Prefix {
	prefixes := make([]netip.Prefix, len(n.AllowPrivate))
	for i, cidr := range n.AllowPrivate {
		prefixes[i], _ = parsePrefix(cidr) // Parse has checked it
	}
	return prefixes
}

func parsePrefix(text string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr.Prefix(addr.BitLen())
	}
	return netip.ParsePrefix(text)
}
