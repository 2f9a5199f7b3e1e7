package shell_test

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell"
)

var env = shell.Env{Cwd: "/w", Home: "/h", User: "dev", Temp: "/tmp"}

func analyze(t testing.TB, line string) []action.Part {
	t.Helper()
	parts, err := shell.Analyze(line, env)
	if err != nil {
		t.Fatalf("%q: %v", line, err)
	}
	return parts
}

type effectCase struct{ line, want string }

func effectCases(t testing.TB) []effectCase {
	t.Helper()
	data, err := os.ReadFile("testdata/effects.txt")
	if err != nil {
		t.Fatal(err)
	}
	var cases []effectCase
	for row := range strings.Lines(string(data)) {
		if row = strings.TrimSpace(row); row == "" || row[0] == '#' {
			continue
		}
		line, want, ok := strings.Cut(row, " =>")
		if !ok {
			t.Fatalf("no => in %q", row)
		}
		cases = append(cases, effectCase{strings.ReplaceAll(line, "⏎", "\n"), strings.TrimSpace(want)})
	}
	return cases
}

// summary lists the distinct effects and traits in the notation of effects.txt.
func summary(parts []action.Part) []string {
	var all []string
	add := func(text string) {
		if !slices.Contains(all, text) {
			all = append(all, text)
		}
	}
	for _, part := range parts {
		for _, e := range part.Effects {
			add(notation(e))
		}
		if part.Command != nil {
			for _, trait := range part.Command.Traits {
				add(trait)
			}
		}
	}
	return all
}

func notation(e action.Effect) string {
	text := strings.TrimSuffix(string(e.Type)+":"+e.Op, ":") + " " + e.Path
	if e.Type == action.Net {
		text = strings.TrimSpace("net " + e.Method)
		if e.Host != "" {
			text += fmt.Sprintf(" %s:%d%s", e.Host, e.Port, e.URLPath)
		}
	}
	for i, on := range []bool{e.Recursive, e.Glob, e.Contents, e.Filtered, e.Unknown} {
		if on {
			text += " " + "rgcf?"[i:i+1]
		}
	}
	return text
}

func TestEffects(t *testing.T) {
	for _, c := range effectCases(t) {
		if got := strings.Join(summary(analyze(t, c.line)), ", "); got != c.want {
			t.Errorf("%q\n got %s\nwant %s", c.line, got, c.want)
		}
	}
}

func TestWrappingLosesNothing(t *testing.T) {
	for _, c := range effectCases(t) {
		want := summary(analyze(t, c.line))
		for _, line := range []string{
			shell.Quote([]string{"sudo", "bash", "-c", c.line}),
			shell.Quote([]string{"eval", c.line}),
			"true\n" + c.line + "\ntrue",
		} {
			got := summary(analyze(t, line))
			for _, item := range want {
				if !slices.Contains(got, item) {
					t.Errorf("%q lacks %q: %q", line, item, got)
				}
			}
		}
		if got := summary(analyze(t, shell.Quote([]string{"echo", c.line}))); got != nil {
			t.Errorf("%q as data gives %q", c.line, got)
		}
	}
}

func TestCarriageReturns(t *testing.T) {
	for _, line := range []string{
		"rm a\r\nls\r\n", "\uFEFFrm a", "echo \r#; rm a", "echo \\\r\nrm a", "cat <<E\nE\r\n'\nE\nrm a #'",
	} {
		if got := summary(analyze(t, line)); !slices.Contains(got, "delete /w/a") {
			t.Errorf("%q gives %q", line, got)
		}
	}
}

func TestCommands(t *testing.T) {
	for line, want := range map[string]string{
		"rm -Rf -- -a":                     "rm [-a] [--recursive --force --] map[]",
		"git -C a -c k=v reset --har HEAD": "git reset [reset HEAD] [-C -c --hard] map[-C:[a] -c:[k=v]]",
		"git branch -D x":                  "git branch [branch x] [--delete --force] map[]",
		"git clean -ndx":                   "git clean [clean] [--dry-run -d -x] map[]",
		"git clean -n --no-dry-run -f":     "git clean [clean] [--no-dry-run --force] map[]",
		"git clean -fe -n":                 "git clean [clean] [--force --exclude] map[--exclude:[-n]]",
		"git checkout HEAD -- .":           "git checkout [checkout HEAD .] [--] map[]",
		"git push o +main -uf --force-w":   "git push [push o +main] [--set-upstream --force --force-with-lease] map[]",
		"git commit -anm -f":               "git commit [commit] [--all --no-verify --message] map[--message:[-f]]",
		"git restore -SW -s HEAD a":        "git restore [restore a] [--staged --worktree --source] map[--source:[HEAD]]",
		"git stage a":                      "git add [add a] [] map[]",
		"git stash drop -q":                "git stash [stash drop] [--quiet] map[]",
		"kill -9 -1":                       "kill [-1] [--signal] map[--signal:[KILL]]",
		"pkill -KILL -f policyd":           "pkill [policyd] [--signal --full] map[--signal:[KILL]]",
		"policyd --home /x stop":           "policyd stop [stop] [--home] map[--home:[/x]]",
		"policyd policy --home /x trust":   "policyd policy [policy trust] [--home] map[--home:[/x]]",
		"systemctl -H h --user stop x":     "systemctl stop [stop x] [--host --user] map[--host:[h]]",
		"shutdown -c":                      "shutdown [] [--cancel] map[]",
		"sudo -v":                          "sudo [] [--validate] map[]",
		"sh -c X=1":                        "sh [X=1] [-c] map[]",
		"tool -ab --c=d e -no-f $X/g":      "tool [e $X/g] [-a -b --c -no-f] map[--c:[d]]",
	} {
		parts := analyze(t, line)
		if len(parts) != 1 {
			t.Errorf("%q has %d parts", line, len(parts))
			continue
		}
		cmd := parts[0].Command
		got := fmt.Sprintf("%s %v %v %v", strings.TrimSpace(cmd.Program+" "+cmd.Subcommand), cmd.Words, cmd.Flags, cmd.Options)
		if got != want {
			t.Errorf("%q\n got %s\nwant %s", line, got, want)
		}
		pattern, err := shell.Pattern(line)
		if pattern.Cwd, pattern.Traits = cmd.Cwd, cmd.Traits; err != nil || !reflect.DeepEqual(&pattern, cmd) {
			t.Errorf("Pattern(%q) = %+v, %v; want %+v", line, pattern, err, cmd)
		}
	}
}

func TestPart(t *testing.T) {
	got := analyze(t, "cd /h && A=1 sudo env B=$X tool -n x y >out")[1]
	want := action.Part{
		Text: "A=1 sudo env B=$X tool -n x y >out",
		Command: &action.Command{
			Program: "tool", Args: []string{"-n", "x", "y"}, Words: []string{"x", "y"}, SureWords: []string{"y"},
			Flags: []string{"-n"}, Wrappers: []string{"sudo", "env"}, Env: map[string]string{"A": "1", "B": "$X"}, Cwd: "/h",
		},
		Effects: []action.Effect{{Type: action.Write, Path: "/h/out"}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v %+v\nwant %+v %+v", got, got.Command, want, want.Command)
	}
	if e := analyze(t, "rm link")[0].Effects[0]; !e.NoFollow {
		t.Errorf("rm follows its operand: %+v", e)
	}
	if parts := analyze(t, "policyd run --outside -- ls"); len(parts) != 2 || !slices.Contains(parts[0].Command.Flags, "--outside") {
		t.Errorf("the request to run outside is lost: %+v", parts)
	}
}

func TestPattern(t *testing.T) {
	for text, program := range map[string]string{"sudo rm": "sudo", "time": "time", "export A": "export"} {
		if cmd, err := shell.Pattern(text); err != nil || cmd.Program != program {
			t.Errorf("Pattern(%q) = %+v, %v", text, cmd, err)
		}
	}
	for _, text := range []string{"", "a; b", "a | b", "a && b", "a > b", "a $(b)", "A=1 b", "$A", "a 'b", "(a)"} {
		if cmd, err := shell.Pattern(text); err == nil {
			t.Errorf("Pattern(%q) = %+v, want an error", text, cmd)
		}
	}
}

func FuzzAnalyze(f *testing.F) {
	for _, c := range effectCases(f) {
		f.Add(c.line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		_, _ = shell.Pattern(line)
		parts, _ := shell.Analyze(line, env)
		for _, part := range parts {
			for _, e := range part.Effects {
				if e.Type != action.Net && !strings.HasPrefix(e.Path, "/") && (!e.Unknown || e.Path != "") {
					t.Errorf("path is not absolute: %+v", e)
				}
			}
			if text := fmt.Sprint(part.Text, part.Effects, part.Command); strings.Contains(text, "\x00") {
				t.Errorf("a hole shows: %q", text)
			}
		}
	})
}

func BenchmarkAnalyze(b *testing.B) {
	for name, line := range map[string]string{
		"simple":   "git status --short",
		"pipeline": `cd /w/api && grep -rn "func main" --include='*.go' . 2>/dev/null | head -20`,
		"loop":     `for f in a b c; do sed -n 1,20p "src/$f.go" > "/tmp/$f"; done`,
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				analyze(b, line)
			}
		})
	}
}
