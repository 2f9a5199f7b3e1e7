// Package prompt shows asks to a person in a terminal, so that no text of the
// agent's can disguise one, and takes the answers.
package prompt

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/approval"
	"github.com/policyd/policyd/internal/plain"
)

// A card's rows are a label, a gutter and a text. Only policyd writes left of the gutter.
const (
	labelWidth = 10
	newLine    = "│ "
	sameLine   = "┆ "
)

var padding = regexp.MustCompile(` {17,}`)

// unseen reports whether a character that Unicode calls graphic looks like a space, or like nothing.
func unseen(r rune) bool {
	return r == '\u2800' || r > unicode.MaxASCII && unicode.In(r, unicode.Zs, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

func visible(line string) string {
	var b strings.Builder
	for _, r := range plain.Line(line) {
		if unseen(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return padding.ReplaceAllStringFunc(b.String(), func(run string) string { return fmt.Sprintf(" ‹%d spaces› ", len(run)) })
}

// fold breaks a line before the terminal would. Any character beyond ASCII may be two columns wide.
func fold(line string, width int) (rows []string) {
	gutter, start, used := newLine, 0, 0
	for i, r := range line {
		columns := 1
		if r > unicode.MaxASCII {
			columns = 2
		}
		if used += columns; used > width {
			rows, gutter, start, used = append(rows, gutter+line[start:i]), sameLine, i, columns
		}
	}
	return append(rows, gutter+line[start:])
}

// Layout says how asks and grants are shown.
type Layout struct {
	Columns int
	// Full leaves no row out, however many there are.
	Full bool
}

// LayoutFor fits the terminal that out leads to, if it leads to one.
func LayoutFor(out io.Writer, full bool) Layout {
	if f, ok := out.(*os.File); ok {
		if columns, _, err := term.GetSize(int(f.Fd())); err == nil && columns > 0 {
			return Layout{columns, full}
		}
	}
	return Layout{80, full}
}

type card struct {
	Layout
	strings.Builder
	cut bool
}

// field adds lines under a label. Past a limit on rows, it leaves out the middle and says so.
func (c *card) field(label string, limit int, lines ...string) {
	var rows []string
	for _, line := range lines {
		if line != "" || len(lines) > 1 {
			rows = append(rows, fold(visible(line), max(c.Columns-labelWidth-4, 4))...)
		}
	}
	for i := 0; i < len(rows); i++ {
		if left := len(rows) - limit + 1; !c.Full && left > 1 && i == limit/2 {
			fmt.Fprintf(c, "  [%d rows NOT SHOWN]\n", left)
			i, c.cut = i+left, true
		}
		fmt.Fprintf(c, "%-*s%s\n", labelWidth, "  "+label, rows[i])
		label = ""
	}
}

// Ask is an ask's card, and whether any of it was left out. What policyd knows
// comes after the agent's text, so that no command can push it off the screen.
func (l Layout) Ask(ask approval.Ask) (text string, cut bool) {
	c, state := &card{Layout: l}, "queued"
	if ask.Waiting {
		state = "the call is waiting"
	}
	fmt.Fprintf(c, "Ask %s, %s, %s\n", visible(ask.ID), ask.Time.Local().Format(time.DateTime), state)
	label := "command"
	if ask.Kind != action.KindCommand {
		c.field("tool", 3, ask.Tool)
		label = "input"
	}
	c.field(label, 8, strings.Split(ask.Command, "\n")...)
	c.field("effects", 6, effects(ask.Effects)...)
	c.field("in", 3, cmp.Or(ask.Cwd, ask.Workspace))
	c.field("session", 3, fmt.Sprintf("%s (%s)", ask.Session, ask.Harness))
	c.field("rule", 5, fmt.Sprintf("%s (%s layer). %s", ask.Rule, ask.Layer, ask.Reason))
	if ask.Outside {
		c.WriteString("  It runs OUTSIDE THE BOX, with all your access.\n")
	} else if ask.Kind == action.KindCommand {
		c.WriteString("  It stays in the box.\n")
	}
	if ask.OnceOnly {
		c.WriteString("  It can only be approved once at a time.\n")
	}
	return c.String(), c.cut
}

// effects lists each once, with reads last.
func effects(all []action.Effect) []string {
	var changes, reads []string
	seen := map[string]bool{}
	for _, e := range all {
		text := e.String()
		switch {
		case seen[text]:
		case e.Type == action.Read:
			reads = append(reads, text)
		default:
			changes = append(changes, text)
		}
		seen[text] = true
	}
	return slices.Concat(changes, reads)
}

// Listed is an ask's card for a reader who has no key to see the rest.
func (l Layout) Listed(ask approval.Ask) string {
	text, cut := l.Ask(ask)
	if cut {
		text += "  See all of it with `policyd approvals --full`.\n"
	}
	return text
}

// Grant is a grant's card.
func (l Layout) Grant(g approval.Grant) string {
	c := &card{Layout: l}
	fmt.Fprintf(c, "Grant %s, %s, by %s, %s\n", visible(g.ID), visible(string(g.Scope)), visible(g.By), g.Time.Local().Format(time.DateTime))
	c.field("act", 8, strings.Split(g.Act, "\n")...)
	c.field("in", 3, g.Workspace)
	c.field("session", 3, g.Session)
	c.field("rule", 3, g.Rule)
	return c.String()
}

// Outcome says what an answer did.
func Outcome(id string, a approval.Answer) string {
	if !a.Approve {
		return fmt.Sprintf("Rejected ask %s.", visible(id))
	}
	reach := map[approval.Scope]string{approval.Session: "for its session, or once if that has no more calls to make", approval.Always: "always, in its workspace"}
	return fmt.Sprintf("Approved ask %s %s.", visible(id), cmp.Or(reach[a.Scope], "once"))
}
