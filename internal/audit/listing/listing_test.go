package listing

import (
	"encoding/csv"
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/audit"
)

func list(t *testing.T, format string, records ...*audit.Record) string {
	t.Helper()
	var out strings.Builder
	w, err := New(&out, format)
	for _, r := range records {
		if err == nil {
			err = w.Write(r)
		}
	}
	if err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return out.String()
}

func show(t *testing.T, r *audit.Record, related ...*audit.Record) string {
	t.Helper()
	var out strings.Builder
	if err := NewStory(r, related).Show(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestLoggedTextCannotDriveATerminal(t *testing.T) {
	const text = "a\x1b[2J\r\nforged\t\u009b\u202e\U000e0041"
	r := &audit.Record{
		Kind: "command", Session: text, Tool: text, Command: text, Result: action.Result{Verdict: action.Deny, Rule: text, Reason: text},
		Args: map[string]any{text: text}, Parts: []action.Part{{Text: text}},
	}
	for _, out := range []string{list(t, "table", r), list(t, "jsonl", r), list(t, "csv", r), show(t, r, r)} {
		if strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) || strings.Contains(out, "\nforged") {
			t.Errorf("live text in %q", out)
		}
	}
	var back audit.Record
	if err := json.Unmarshal([]byte(list(t, "jsonl", r)), &back); err != nil || back.Command != text {
		t.Errorf("jsonl reads back as %q, %v", back.Command, err)
	}
}

func TestCSVHoldsNoFormula(t *testing.T) {
	for command, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", " =1": "' =1", "\t=1": `\t=1`,
		"a;=1+1": "a;'=1+1", `ls -l "a,b"; x=1`: `ls -l "a,b"; x=1`,
	} {
		rows, err := csv.NewReader(strings.NewReader(list(t, "csv", &audit.Record{Command: command}))).ReadAll()
		if err != nil || rows[0][10] != "action" || rows[1][10] != want {
			t.Errorf("%q gave %q, %v; want %q", command, rows, err, want)
		}
	}
}

func TestALongTableLosesNoRow(t *testing.T) {
	for _, n := range []int{0, 1, tableBlock, tableBlock + 1} {
		records := make([]*audit.Record, n)
		for i := range records {
			records[i] = &audit.Record{Command: "true"}
		}
		if out := list(t, "table", records...); strings.Count(out, "true") != n || strings.Contains(out, "No records") != (n == 0) {
			t.Errorf("%d records gave %.200q", n, out)
		}
	}
}

func TestShowTellsTheWholeStory(t *testing.T) {
	ask := action.Result{Verdict: action.Ask, Layer: action.LayerUser, Rule: "no-push"}
	request := &audit.Record{
		ID: "8", Kind: "request", Result: action.Result{Verdict: action.Allow}, Credentials: []string{"api"},
		Parts: []action.Part{{Effects: []action.Effect{action.URLEffect("POST", "https://example.com/x")}}},
	}
	out := show(t, &audit.Record{
		ID: "7", Kind: "command", Command: "git push", Result: ask, Matches: []action.Match{{Result: ask, Source: "config.yaml:3"}},
		Approved: true, Approval: &audit.Approval{By: "ada", Via: "dialog"}, Boxed: true, Exit: new(0),
	}, request)
	for _, line := range []string{
		`Verdict +ask by user rule no-push`, `Approved +ada via dialog`, `Boxed +yes`, `Exit +0`, `Matches .*config.yaml:3`,
		`Requests +8 .* allow +reach POST example.com/x with credential api`,
	} {
		if !regexp.MustCompile(line).MatchString(out) {
			t.Errorf("no %q in\n%s", line, out)
		}
	}
}
