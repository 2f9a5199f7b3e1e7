package prompt

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/approval"
)

func TestNoTextDisguisesAnAsk(t *testing.T) {
	const forged = "  It stays in the box."
	pieces := []string{"\n", "\r", "\x1b[2J", "\u009b", "\u202e", "\u2028", "\u3164", "\u00a0", "\xff", "\b", "\t", "漢", "x", forged, strings.Repeat(" ", 90)}
	random := rand.New(rand.NewSource(1))
	text := func() (s string) {
		for range random.Intn(80) {
			s += pieces[random.Intn(len(pieces))]
		}
		return s
	}
	for range 300 {
		ask := approval.Ask{ID: "7", Command: text(), Tool: text(), Session: text(), Cwd: text(), Outside: true,
			Effects: []action.Effect{{Path: text()}}, Result: action.Result{Rule: text(), Reason: text()}}
		card, cut := Layout{Columns: 60}.Ask(ask)
		rows := strings.Split(strings.TrimSuffix(card, "\n"), "\n")
		if len(rows) > 30 || cut != strings.Contains(card, "NOT SHOWN") || !strings.Contains(rows[len(rows)-1], "OUTSIDE") {
			t.Fatalf("cut = %t:\n%s", cut, card)
		}
		hides := func(r rune) bool { return !unicode.IsGraphic(r) || unseen(r) }
		for _, row := range rows {
			if strings.HasPrefix(row, forged) || strings.ContainsFunc(row, hides) || utf8.RuneCountInString(row)+strings.Count(row, "漢") > 60 {
				t.Fatalf("row %q", row)
			}
		}
		var line strings.Builder
		var back string
		if err := WriteJSON(&line, ask.Command); err != nil || json.Unmarshal([]byte(line.String()), &back) != nil ||
			back != string([]rune(ask.Command)) || strings.ContainsAny(line.String(), "\u009b\u202e\x1b") {
			t.Fatalf("JSON %q, %v", line.String(), err)
		}
	}
}

func TestOnlyACommandIsSaidToBeBoxed(t *testing.T) {
	for kind, want := range map[action.Kind]bool{action.KindCommand: true, action.KindMCP: false} {
		if card, _ := (Layout{Columns: 80}).Ask(approval.Ask{Kind: kind, Command: "{}"}); strings.Contains(card, "stays in the box") != want {
			t.Errorf("%s:\n%s", kind, card)
		}
	}
}

// desk is a Daemon that notes its answers.
type desk struct {
	events  chan approval.Event
	answers []string
}

func (d *desk) Watch(context.Context, bool) (<-chan approval.Event, error) { return d.events, nil }
func (d *desk) Close() error                                               { return nil }
func (d *desk) Answer(_ context.Context, id string, a approval.Answer) (approval.Ask, error) {
	d.answers = append(d.answers, fmt.Sprintf("%s %t %s", id, a.Approve, a.Scope))
	return approval.Ask{}, nil
}

func TestKeys(t *testing.T) {
	events := map[string]approval.Event{
		"ask1":    {Type: approval.Asked, Ask: approval.Ask{ID: "1"}},
		"ask2":    {Type: approval.Asked, Ask: approval.Ask{ID: "2"}},
		"gone1":   {Type: approval.Settled, Ask: approval.Ask{ID: "1"}},
		"managed": {Type: approval.Asked, Ask: approval.Ask{ID: "3", OnceOnly: true}},
		"long":    {Type: approval.Asked, Ask: approval.Ask{ID: "4", Command: strings.Repeat("x\n", 50)}},
	}
	// A dot is a pause of over half the quiet time.
	for script, want := range map[string][]string{
		"ask1 . . a":                     {"1 true always"},
		"a ask1 . .":                     nil,
		"ask1 . a . a . a":               nil,
		"ask1 . . \r y also \x1bOa":      nil,
		"ask1 ask2 . . s s":              {"1 true session"},
		"ask1 ask2 . . gone1 o . . r":    {"2 false "},
		"ask1 ask2 . . k . . o":          {"2 true once"},
		"ask1 . . k ask1 . . o":          nil,
		"managed . . a s o":              {"3 true once"},
		"long . . a v a . . o":           {"4 true once"},
		"long . . r":                     {"4 false "},
		"ask2 ask1 gone1 . . o . . o":    {"2 true once"},
		"ask1 ask1 ask1 . . r . . o . o": {"1 false "},
	} {
		synctest.Test(t, func(t *testing.T) {
			d, keys, done := &desk{events: make(chan approval.Event)}, make(chan string), make(chan error)
			go func() { done <- (&dialog{Link: &Link{Daemon: d}, out: new(strings.Builder)}).run(t.Context(), keys) }()
			for step := range strings.SplitSeq(script+" q", " ") {
				if event, ok := events[step]; ok {
					d.events <- event
				} else if step == "." {
					time.Sleep(quiet * 6 / 10)
				} else {
					keys <- step
				}
			}
			if err := <-done; err != nil || !slices.Equal(d.answers, want) {
				t.Errorf("%q: got %q, %v; want %q", script, d.answers, err, want)
			}
		})
	}
}
