package dryrun_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/dryrun"
	"github.com/policyd/policyd/internal/home"
)

func TestBatch(t *testing.T) {
	user := t.TempDir()
	t.Setenv("HOME", user)
	checker, err := dryrun.New(home.Dir(user+"/.policyd"), user+"/work")
	if err != nil {
		t.Fatal(err)
	}
	in, want := "\ufeff", []string{}
	for _, c := range [][2]string{
		{`{"command":"ls","label":[1]}`, "allow "},
		{`{"command":"reboot"}`, "deny shutdown"},
		{`{"command":`, "deny bad-input"},
		{`{"tool":"read","path":"~/.ssh/id_rsa"}`, "ask read-secret"},
		{`{"tool":"Edit","path":"a.go"}`, "allow "},
		{`{"tool":"Write","path":"../a"}`, "ask write-outside"},
		{`{"tool":"Write"}`, "deny bad-input"},
		{`null`, "deny bad-input"},
		{`{"command":"` + strings.Repeat("a", action.MaxCommandBytes+1) + `"}`, "deny input-limit"},
		{`{"command":""}`, "allow "},
	} {
		in, want = in+c[0]+"\r\n\r\n", append(want, c[1])
	}
	var out strings.Builder
	if err := checker.Batch(t.Context(), strings.NewReader(in), &out); err != nil {
		t.Fatal(err)
	}
	var got []string
	for line := range strings.Lines(out.String()) {
		var r action.Result
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		got = append(got, string(r.Verdict)+" "+r.Rule)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if left, err := os.ReadDir(user); err != nil || len(left) > 0 {
		t.Errorf("a dry run left %v, %v", left, err)
	}
	err = checker.Batch(t.Context(), strings.NewReader("\n"+strings.Repeat("a", action.MaxPayloadBytes+1)), &out)
	if err == nil || !strings.Contains(err.Error(), "line 2 is over the limit") {
		t.Errorf("an oversized line gave %v", err)
	}
}
