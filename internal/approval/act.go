package approval

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
)

// Act is what an answer is about.
type Act struct {
	// Key is the same for two calls only if approving one is approving the other.
	// Stored grants hold it, so a change to what it covers makes them ask again.
	Key string
	// Text describes the act without its secrets.
	Text string
	// OnceOnly is set when an administrator's rule or the hardline asks.
	OnceOnly bool
}

// Subject is a call that policy asks about.
type Subject struct {
	Action    action.Action
	Decision  action.Decision
	Workspace string
	// Checkpoint is the last spend that a person approved in the session, which
	// tells one ask of a budget from the next.
	Checkpoint int64
}

// Identify works out the act of a call.
func Identify(s Subject) Act {
	a, d := s.Action, s.Decision
	var act Act
	var facts, shown []string
	note := func(values ...any) { facts = append(facts, fmt.Sprintf("%#v", values)) }
	for _, m := range d.Matches {
		if m.Verdict != action.Ask || !m.Stands() {
			continue
		}
		act.OnceOnly = act.OnceOnly || m.Layer == action.LayerManaged || m.Layer == action.LayerHardline
		if m.Layer == action.LayerBudget || m.Part >= len(d.Parts) {
			note(m.Layer, m.Rule, a.Session, s.Checkpoint)
			shown = append(shown, "go on past a checkpoint of "+m.Rule)
			continue
		}
		part := d.Parts[m.Part]
		effects := effectsAsked(a, m, part)
		note(m.Layer, m.Rule, a.Kind, d.Boxed, commandFacts(part.Command), effectFacts(effects))
		switch a.Kind {
		case action.KindCommand:
			// What it reads is part of the act. A write that no rule asks about is only where its output goes.
			inputs := slices.DeleteFunc(slices.Clone(part.Effects), func(e action.Effect) bool { return e.Type != action.Read })
			note(m.Rule, commandFacts(part.Command), effectFacts(inputs))
			if !d.Boxed || !showsAll(a.Command, part) || slices.ContainsFunc(d.Parts, isGroupRedirect) {
				note(a.Command, a.Cwd)
			}
			if m.Effect != nil && m.Effect.Type == action.Write {
				note(m.Rule, m.Effect.Path, appendsTo.FindAllString(part.Text, -1))
			}
			shown = append(shown, maskCommand(part.Command))
		case action.KindRequest:
		case action.KindRead, action.KindWrite:
			if m.Effect == nil || m.Effect.Unknown {
				note(a.Tool)
			}
			if ChangesGuarded(a, d) {
				note(a.Tool, a.Args)
			}
		default:
			note(a.Tool, a.Args) // fmt prints a map in the order of its keys
			shown = append(shown, a.Tool)
		}
		if m.Effect != nil || a.Kind != action.KindCommand {
			for _, e := range effects {
				shown = append(shown, maskEffect(e).String())
			}
		}
	}
	if a.Kind == action.KindCommand && !d.Boxed {
		shown = append(shown, "outside the box")
	}
	// The whole line runs in the widened box, so whatever else it runs is approved with it.
	if a.Kind == action.KindCommand && len(d.Widens) > 0 && len(facts) > 0 {
		for _, part := range d.Parts {
			if isFilter(part) {
				continue
			}
			if note(commandFacts(part.Command)); !showsAll(a.Command, part) {
				note(a.Command, a.Cwd)
			}
		}
	}
	slices.Sort(facts)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", s.Workspace, facts))
	act.Key, act.Text = hex.EncodeToString(sum[:]), describe(shown)
	return act
}

// ChangesGuarded reports whether a file tool writes a file that is special, such
// as an agent's settings. What it writes is then part of the act.
func ChangesGuarded(a action.Action, d action.Decision) bool {
	return a.Kind == action.KindWrite && slices.ContainsFunc(d.Widens, func(e action.Effect) bool { return len(e.Tags) > 0 })
}

// filters only pass text on, and what they read and write is all in their effects.
var filters = []string{"tail", "head", "grep", "wc", "tee", "cat", "cut", "tr", "echo", "true", "cd"}

func isFilter(part action.Part) bool {
	c := part.Command
	return c != nil && slices.Contains(filters, c.Program) && c.Path == "" && len(c.Env) == 0 &&
		!slices.ContainsFunc(part.Effects, func(e action.Effect) bool { return e.Unknown })
}

// isGroupRedirect reports whether a part is a redirect that serves other parts, as in "{ a; b; } < file".
func isGroupRedirect(part action.Part) bool { return part.Command == nil && len(part.Effects) > 0 }

// appendsTo finds the redirects that add to a file, which have the same effect as those that replace it.
var appendsTo = regexp.MustCompile(`>>\s*[~/$"'.]\S*`)

// effectsAsked are the effects that an answer to one match is about.
func effectsAsked(a action.Action, m action.Match, part action.Part) []action.Effect {
	switch {
	case m.Effect == nil && part.Command != nil:
		return nil // its words say what it does
	case m.Effect == nil:
		return part.Effects
	case a.Kind == action.KindRequest && m.Layer == action.LayerDefault && m.Effect.Type == action.Net:
		// The default asks about a host, whatever is fetched from it.
		return []action.Effect{{Type: action.Net, Host: m.Effect.Host, Port: m.Effect.Port}}
	}
	return []action.Effect{*m.Effect}
}

func commandFacts(c *action.Command) []any {
	if c == nil {
		return nil
	}
	return []any{c.Program, c.Path, fmt.Sprintf("%q %q %q", c.Args, c.Wrappers, c.Env), c.Cwd}
}

func effectFacts(effects []action.Effect) []string {
	facts := make([]string, len(effects))
	for i, e := range effects {
		facts[i] = fmt.Sprintf("%q %t %t %t %t %d", []string{string(e.Type), e.Op, e.Path, e.Host, e.Method, e.URLPath, e.Ref, e.Old, e.New},
			e.Recursive, e.Contents, e.Filtered, e.Unknown, e.Port)
	}
	return facts
}

// feeders are wrappers that give a command words which the line does not show.
var feeders = []string{"xargs", "parallel", "find", "fd"}

// showsAll reports whether a part's own words say all that it does. If it takes
// words, code or data from elsewhere in the line, the act is the whole line.
func showsAll(line string, part action.Part) bool {
	if strings.Contains(line, "<<") || slices.ContainsFunc(part.Effects, func(e action.Effect) bool { return e.Unknown }) {
		return false
	}
	c := part.Command
	if c == nil {
		return true
	}
	borrowed := func(word string) bool {
		return strings.ContainsAny(word, "$`") || strings.Contains(word, "<(") || strings.Contains(word, "/dev/stdin") || strings.Contains(word, "/dev/fd/") ||
			word == "-" || word == "-f-" || strings.HasSuffix(word, "@-") || strings.HasSuffix(word, "=-") || strings.HasSuffix(word, "stdin")
	}
	for _, value := range c.Env {
		if borrowed(value) {
			return false
		}
	}
	return c.Program != "" && c.Cwd != "" && len(c.Traits) == 0 && !mayBePipedTo(line, c.Program) && !slices.ContainsFunc(c.Args, borrowed) &&
		!slices.ContainsFunc(c.Wrappers, func(w string) bool { return slices.Contains(feeders, w) })
}

var (
	unquote = strings.NewReplacer(`"`, "", "'", "", `\`, "", "||", ";")
	// computedStage finds a pipe into a program whose name is not written out.
	computedStage = regexp.MustCompile("\\|&?\\s*[$`]")
)

// mayBePipedTo goes by the text, which also holds the scripts of nested shells.
// Being wrong only makes a changed line ask again.
func mayBePipedTo(line, program string) bool {
	line = unquote.Replace(line)
	_, downstream, _ := strings.Cut(line, "|")
	return strings.Contains(downstream, program) || strings.Contains(line, ">(") || computedStage.MatchString(line)
}
