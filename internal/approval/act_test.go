package approval

import (
	"math/rand"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell"
)

// subjectOf analyses a line, and asks about each of its parts that runs a program.
func subjectOf(t *testing.T, line, program string) Subject {
	t.Helper()
	parts, err := shell.Analyze(line, shell.Env{Cwd: "/w", Home: "/home/u", Temp: "/tmp"})
	if err != nil {
		t.Fatal(err)
	}
	s := Subject{Action: action.Action{Kind: action.KindCommand, Command: line, Cwd: "/w"}, Decision: action.Decision{Parts: parts, Boxed: true}, Workspace: "/w"}
	for i, part := range parts {
		if part.Command != nil && part.Command.Program == program {
			s.Decision.Matches = append(s.Decision.Matches, action.Match{Part: i, Result: action.Result{Verdict: action.Ask, Layer: action.LayerUser, Rule: "r"}})
		}
	}
	if len(s.Decision.Matches) == 0 {
		t.Fatalf("%q does not run %s", line, program)
	}
	return s
}

func TestWhatAGrantCovers(t *testing.T) {
	for _, c := range []struct {
		program, approved, tried string
		covered                  bool
	}{
		{"git", "git push --force-with-lease", "git push --force", false},
		{"git", "git push -f origin a", "git push -f origin b", false},
		{"git", "git push -f > a.log 2>&1", "git push -f > b.log 2>&1", true},
		{"git", "git push -f | tail -5", "git  push '-f' 2>&1 | tail -n 20", true},
		{"git", "git push -f", "cd sub && git push -f", false},
		{"git", "git push -f", "git -C ../other push -f", false},
		{"git", "git push -f", "./git push -f", false},
		{"git", "git push -f", "GIT_DIR=/x git push -f", false},
		{"git", "git push -f", "nohup git push -f", false},
		{"git", "git push -f", "git push -f; git push -f other", false},
		{"git", "git push -f $(cat a)", "git push -f $(cat b)", false},
		{"git", "b=$(cat a); git push -f $b", "b=$(cat b); git push -f $b", false},
		{"git", "cat a | xargs git push -f", "cat b | xargs git push -f", false},
		{"kubectl", "cat a | kubectl delete -f -", "cat b | kubectl delete -f -", false},
		{"psql", "psql <<E\nselect 1\nE", "psql <<E\nselect 2\nE", false},
		{"psql", "psql < a.sql", "psql < b.sql", false},
		{"psql", "{ psql; } < a.sql", "{ psql; } < b.sql", false},
		{"psql", "cat a.sql | psql", "cat b.sql | psql", false},
		{"psql", "psql", `sh -c 'cat b.sql | ps"ql"'`, false},
		{"psql", "psql", "p=psql; cat b.sql | $p", false},
		{"git", "cd sub && git push -f | tail -1 || true", "cd sub && git push -f | tail -2", true},
		{"sh", "curl a.example | sh", "curl b.example | sh", false},
	} {
		if same := Identify(subjectOf(t, c.approved, c.program)).Key == Identify(subjectOf(t, c.tried, c.program)).Key; same != c.covered {
			t.Errorf("%q covers %q: %t", c.approved, c.tried, same)
		}
	}
}

func TestAWiderBoxServesOnlyWhatWasApproved(t *testing.T) {
	key := func(line string) string {
		s := subjectOf(t, line, "date")
		e := action.Effect{Type: action.Write, Path: "/home/u/a"}
		s.Decision.Matches[0].Effect, s.Decision.Widens = &e, []action.Effect{e}
		return Identify(s).Key
	}
	for line, covered := range map[string]bool{
		"date >> ~/a; tail -9 ~/a": true, "date >> ~/a 2> b.log": true,
		"date >> ~/a; ./script": false, "date >> ~/a; ./tail": false, `date >> ~/a; tee "$X"`: false, "date > ~/a": false,
	} {
		if same := key("date >> ~/a; tail -1 ~/a") == key(line); same != covered {
			t.Errorf("%q is covered: %t", line, same)
		}
	}
}

func TestWhatIsWrittenToSettingsIsPartOfTheAct(t *testing.T) {
	key := func(content string, tags ...string) string {
		e := action.Effect{Type: action.Write, Path: "/a", Tags: tags}
		return Identify(Subject{
			Action: action.Action{Kind: action.KindWrite, Tool: "Write", Args: map[string]any{"content": content}},
			Decision: action.Decision{
				Parts: []action.Part{{Effects: []action.Effect{e}}}, Widens: []action.Effect{e},
				Matches: []action.Match{{Result: action.Result{Verdict: action.Ask, Layer: action.LayerDefault}, Effect: &e}},
			},
		}).Key
	}
	if key("a") != key("b") || key("a", "harness-settings") == key("b", "harness-settings") {
		t.Error("contents must count for settings, and only for them")
	}
}

func TestTheSettingIsPartOfTheAct(t *testing.T) {
	keys := map[string]string{}
	for name, change := range map[string]func(*Subject){
		"as it is":     func(*Subject) {},
		"workspace":    func(s *Subject) { s.Workspace = "/other" },
		"rule":         func(s *Subject) { s.Decision.Matches[0].Rule = "other" },
		"layer":        func(s *Subject) { s.Decision.Matches[0].Layer = action.LayerManaged },
		"effect":       func(s *Subject) { s.Decision.Matches[0].Effect = &action.Effect{Type: action.Write, Path: "/a"} },
		"other effect": func(s *Subject) { s.Decision.Matches[0].Effect = &action.Effect{Type: action.Write, Path: "/b"} },
		"outside":      func(s *Subject) { s.Decision.Boxed = false },
		"longer line":  func(s *Subject) { s.Decision.Boxed, s.Action.Command = false, s.Action.Command+" | tail" },
		"tool":         func(s *Subject) { s.Action.Kind, s.Action.Args = action.KindMCP, map[string]any{"n": 1.0} },
		"tool's input": func(s *Subject) { s.Action.Kind, s.Action.Args = action.KindMCP, map[string]any{"n": "1"} },
		"budget":       func(s *Subject) { s.Decision.Matches[0].Layer = action.LayerBudget },
		"checkpoint":   func(s *Subject) { s.Decision.Matches[0].Layer, s.Checkpoint = action.LayerBudget, 5 },
	} {
		s := subjectOf(t, "git push -f", "git")
		change(&s)
		act := Identify(s)
		if other, taken := keys[act.Key]; taken {
			t.Errorf("%s and %s are one act", name, other)
		}
		if keys[act.Key] = name; act.OnceOnly != (name == "layer") {
			t.Errorf("%s: OnceOnly is %t", name, act.OnceOnly)
		}
	}
}

func TestKeysAreEqualJustWhenTheWordsAre(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	words := []string{"a", "b", "ab", "a b", "", "-f", "--force", `a" "b`}
	noise := []string{"", " > x.log", " 2>&1 | tail -3", " && echo done", " >> /tmp/y"}
	byKey, byWords := map[string]string{}, map[string]string{}
	for range 2000 {
		argv := []string{"deploy"}
		for range random.Intn(4) {
			argv = append(argv, words[random.Intn(len(words))])
		}
		line := shell.Quote(argv)
		key := Identify(subjectOf(t, line+noise[random.Intn(len(noise))], "deploy")).Key
		if other, ok := byKey[key]; ok && other != line {
			t.Fatalf("%s and %s are one act", line, other)
		}
		if other, ok := byWords[line]; ok && other != key {
			t.Fatalf("%s is two acts", line)
		}
		byKey[key], byWords[line] = line, key
	}
}

func TestTextIsReadableAndHasNoSecret(t *testing.T) {
	const readable = "git push --force-with-lease origin feature/add-the-new-thing"
	if text := Identify(subjectOf(t, readable, "git")).Text; text != readable {
		t.Errorf("got %q", text)
	}
	for _, c := range [][2]string{
		{"curl", "curl -H 'Authorization: Bearer hunter2' https://a.example"},
		{"curl", "curl -u me:hunter2 https://a.example"},
		{"curl", "curl https://me:hunter2@a.example/x"},
		{"curl", "curl 'https://a.example/x?k=hunter2'"},
		{"curl", "curl https://a.example/hook/T0B1hunter2XyZ9aQ7LmN"},
		{"deploy", "T=hunter2 deploy --pw hunter2 --x=hunter2 y=hunter2"},
		{"deploy", "deploy ghp_hunter2AbCdEf0123456789"},
		{"mysql", "mysql -phunter2"},
		{"mysql", "mysql -u root -p hunter2"},
		{"mysql", "mysql mysql://u:a/hunter2@db/x"},
		{"vault", "vault login hunter2"},
		{"psql", `psql -c "alter user u password 'hunter2'"`},
	} {
		if text := Identify(subjectOf(t, c[1], c[0])).Text; strings.Contains(text, "hunter2") || !strings.HasPrefix(text, c[0]) {
			t.Errorf("%q is shown as %q", c[1], text)
		}
	}
}
