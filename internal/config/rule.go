package config

import (
	"errors"

	"github.com/goccy/go-yaml/ast"

	"github.com/policyd/policyd/internal/action"
)

// Rule is one entry of "rules". Exactly one of Deny, Ask and Allow is set.
type Rule struct {
	ID      string          `yaml:"id"`
	Deny    *Condition      `yaml:"deny"`
	Ask     *Condition      `yaml:"ask"`
	Allow   *Condition      `yaml:"allow"`
	Except  List[Condition] `yaml:"except"`
	Reason  string          `yaml:"reason"`
	Instead string          `yaml:"instead"`
	Line    int             `yaml:"-"`
}

// Condition says what a rule applies to. The command and the tool, where given,
// must both match; so must one of the paths, hosts or refs, if there are any.
type Condition struct {
	Command List[string] `yaml:"command"`
	Tool    List[string] `yaml:"tool"`
	Read    List[string] `yaml:"read"`
	Write   List[string] `yaml:"write"`
	Net     List[string] `yaml:"net"`
	Push    List[string] `yaml:"push"`
	// Outside lets an allowed command run outside the box.
	Outside bool `yaml:"outside"`
}

// List is a YAML value that may be written as one item or as a list of them.
type List[T any] []T

// UnmarshalYAML implements yaml.InterfaceUnmarshaler.
func (l *List[T]) UnmarshalYAML(decode func(any) error) error {
	var node ast.Node
	if err := decode(&node); err != nil {
		return err
	}
	if node.Type() == ast.SequenceType {
		return decode((*[]T)(l))
	}
	*l = make([]T, 1)
	return decode(&(*l)[0])
}

// Verdict returns what the rule says, and about what.
func (r Rule) Verdict() (action.Verdict, *Condition) {
	switch {
	case r.Deny != nil:
		return action.Deny, r.Deny
	case r.Ask != nil:
		return action.Ask, r.Ask
	}
	return action.Allow, r.Allow
}

// Validate says what is wrong with the rule's shape.
func (r Rule) Validate() error {
	verdict, c := r.Verdict()
	if c == nil || r.Deny != nil && r.Ask != nil || verdict != action.Allow && r.Allow != nil {
		return errors.New("a rule needs exactly one of deny, ask and allow, such as `deny: {command: terraform destroy}`")
	}
	if c.Outside && (verdict != action.Allow || len(c.Command) == 0) {
		return errors.New("outside goes only with allow and a command")
	}
	for _, c := range append([]Condition{*c}, r.Except...) {
		if len(c.Command)+len(c.Tool)+len(c.Read)+len(c.Write)+len(c.Net)+len(c.Push) == 0 {
			return errors.New("this rule can never apply: give it a command, tool, read, write, net or push")
		}
		if len(c.Push) > 0 && len(c.Command)+len(c.Tool)+len(c.Read)+len(c.Write)+len(c.Net) > 0 {
			return errors.New("push is judged on the wire, whatever made it, so it goes with no other key")
		}
	}
	return nil
}
