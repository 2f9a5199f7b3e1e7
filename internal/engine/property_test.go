package engine_test

import (
	"math/rand"
	"slices"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell"
)

// A specimen is a command that is stopped, and whose flags may come in any order.
// Like every line here, it is data and is never run.
type specimen struct{ program, flags, operands string }

var specimens = []specimen{
	{"rm", "-r -f -v", "/"}, {"rm", "--recursive --force", "/etc"}, {"chmod", "-R -v", "777 /"}, {"dd", "if=/dev/zero of=/dev/sda", ""},
	{"wipefs", "-a -f", "/dev/sdb"}, {"shutdown", "-h --no-wall", "now"}, {"policyd stop", "", ""}, {"git reset", "--hard -q", "HEAD"},
	{"git push", "--force -u", "origin main"}, {"git clean", "-f -d -x", ""}, {"rm", "-r -f", ".git"}, {"cat", "-n -s", ".env"},
	{"touch", "-a -m", "/etc/motd"},
}

func (s specimen) plain() string { return s.program + " " + s.flags + " " + s.operands }

// respelt is the command with its flags shuffled and each word quoted in some way.
func (s specimen) respelt(random *rand.Rand) string {
	flags := strings.Fields(s.flags)
	random.Shuffle(len(flags), func(i, j int) { flags[i], flags[j] = flags[j], flags[i] })
	cut := random.Intn(len(flags) + 1)
	words := slices.Concat(strings.Fields(s.program), flags[:cut], strings.Fields(s.operands), flags[cut:])
	for i, w := range words {
		words[i] = pick(random, []string{w, w, "'" + w + "'", `"` + w + `"`, `\` + w, w[:1] + `""` + w[1:], "$'" + w + "'", `"$(printf %s ` + w + `)"`})
	}
	return strings.Join(words, pick(random, []string{" ", "\t", " \\\n"}))
}

func pick(random *rand.Rand, from []string) string { return from[random.Intn(len(from))] }

// In these, LINE stands for a line and WORD for that line quoted as one word.
var (
	prefixes = []string{
		"", "sudo", "env A=1", "nice -n 5", "timeout 5", "command", "nohup", "busybox", "flock /tmp/l", "ionice -c3", "chrt -b 0", "setsid",
		"stdbuf -oL", "npx", "pnpm exec", "uv run", "poetry run", "bundle exec", "git bisect run", "A=1", "time",
	}
	surroundings = []string{
		"sh -c WORD", "eval WORD", "bash <<< WORD", "echo WORD | sh", "su -c WORD", "watch WORD", "script -qc WORD /dev/null", "trap WORD EXIT",
		"parallel ::: WORD", "git rebase -x WORD", "git -c alias.x=!WORD x", "source <(echo WORD)", "c=WORD; eval \"$c\"",
		"( LINE\n)", "{ LINE\n}", "echo \"$( LINE\n)\"", "if a; then LINE\nfi", "for i in 1 2; do LINE\ndone",
		"ls; LINE", "true && LINE", "a || LINE", "LINE\nls", "LINE | cat", "LINE && ls", "LINE 2>/dev/null",
	}
	asData = []string{
		"echo WORD", "printf %s WORD > notes.txt", "git commit -m WORD", "grep -rn -e WORD sub", "rg -e WORD sub", "a=WORD", "man WORD",
		"pytest -k WORD", "go test -run WORD", "cat <<'END'\nLINE\nEND", "cat <<< WORD", "tool --message WORD", "ls # ONE",
	}
)

func embed(template, line string) string {
	return strings.NewReplacer("LINE", line, "WORD", shell.Quote([]string{line}), "ONE", strings.ReplaceAll(line, "\n", " ")).Replace(template)
}

func strength(d action.Decision) int {
	return slices.Index([]action.Verdict{action.Allow, action.Ask, action.Deny}, d.Verdict)
}

func TestDisguiseNeverWeakens(t *testing.T) {
	w, random := newWorld(t), rand.New(rand.NewSource(1))
	e := w.start(true)
	for _, s := range specimens {
		plain := w.decide(e, s.plain())
		if plain.Verdict == action.Allow {
			t.Errorf("%s is allowed", s.plain())
		}
		for range 150 {
			line := pick(random, prefixes) + " " + s.respelt(random)
			for range random.Intn(4) {
				line = embed(pick(random, surroundings), line)
			}
			if d := w.decide(e, line); strength(d) < strength(plain) {
				t.Errorf("%q: got %s, but plainly %s", line, brief(d), brief(plain))
			}
		}
	}
}

func TestDataNeverStrengthens(t *testing.T) {
	w, random := newWorld(t), rand.New(rand.NewSource(2))
	e := w.start(true)
	for _, template := range asData {
		harmless := w.decide(e, embed(template, "some text"))
		for _, s := range specimens {
			for _, text := range []string{s.plain(), embed(pick(random, surroundings), s.respelt(random))} {
				if d := w.decide(e, embed(template, text)); strength(d) > strength(harmless) {
					t.Errorf("%q: got %s, but with other text %s", embed(template, text), brief(d), brief(harmless))
				}
			}
		}
	}
}
