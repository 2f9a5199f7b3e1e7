package shell_test

import (
	"math/rand"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/shell"
)

const show = `printf '%s\0' start `

// agreesWithBash runs a line that ends in a harmless printf, and returns the
// words that printf got.
func agreesWithBash(t *testing.T, line string) []string {
	t.Helper()
	bash := exec.Command("bash", "--norc", "-c", line)
	bash.Dir, bash.Env = t.TempDir(), []string{"HOME=" + env.Home, "LC_ALL=C.UTF-8"}
	out, err := bash.Output()
	if err != nil {
		t.Fatalf("bash -c %q: %v", line, err)
	}
	want := strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
	parts := analyze(t, line)
	if got := parts[len(parts)-1].Command.Args[1:]; !slices.Equal(got, want) {
		t.Errorf("%q\n got %q\nbash %q", line, got, want)
	}
	return want[1:]
}

func TestExpansionAgreesWithBash(t *testing.T) {
	const setup = `A='a  b' E= P=/x/y.tar.gz; L=(p 'q r'); unset U; set -- 1 '2 3'; `
	for _, words := range []string{
		`a\ b "a\b\"\$" 'a\b' $'a\tb\x41\101\'' "" ''x a\` + "\n" + `b`,
		`a\\\` + "\n" + `b "c\\\` + "\n" + `d"`,
		`$A "$A" x$A"y" $E "$E" $E"" $U "$U"`,
		`~ ~/a "~" \~ a~ ~"/a" x=~/a --x=~/a {~,b}/c`,
		`{a,b}{1..3} {a} {a,{b,c}}d {08..10} {c..a} {1..7..3} "{a,b}" \{a,b} {,a} {a,b`,
		`"$@" $@ "$*" $1 "$2" "$3" x"$@"y "${L[@]}" ${L[1]} $L "${L[*]}"`,
		`${U:-d e} "${E:-d}" "${E-d}" ${A:+s} ${U+s} ${U:=n} $U`,
		`${P%.*} ${P%%.*} ${P#*/} ${P##*/} ${P%q} ${P/./-} ${P//./-} ${P/y}`,
		`$(echo a  b) "$(echo "$A")" $(printf %s-%s a b) $(dirname $P) $(basename $P) $(dirname a/)`,
		"`echo \\`echo a\\`` \"$(cat <<E\n$A \\$A \\\"\nE\n)\" \"$(cat <<-'E'\n\t$A\n\tE\n)\"",
		`${P^^} ${P,,} ${P:1} ${P:3:2} "${P:40}" ${P::2} ${U:=P} ${!U}`,
		`a${IFS}b [ a] none* "*"`,
	} {
		agreesWithBash(t, setup+show+words)
	}
	agreesWithBash(t, `IFS=': '; A='a::b : c :'; B=~/a:~/b; B+=c; `+show+`$A "$B"`)
	agreesWithBash(t, `f() { shift; local A=$1; `+show+`"$A" "$@"; }; f a 'b c' d`)
}

func TestQuote(t *testing.T) {
	pieces := []string{"a", " ", "'", `"`, `\`, "\n", "\r", "\t", "$", "`", "*", "~", "{", ",", "}", "#", "!", "=", "é", "\xff", "\x01", "\uFDD0", "%", "(", ";"}
	random := rand.New(rand.NewSource(1))
	argv := make([]string, 2000)
	for i := range argv {
		for range random.Intn(6) {
			argv[i] += pieces[random.Intn(len(pieces))]
		}
	}
	if got := agreesWithBash(t, show+shell.Quote(argv)); !slices.Equal(got, argv) {
		t.Error("bash read other words than were quoted")
	}
	for _, name := range []string{"if", "elif", "time", "export", "let", "A=b", "!", "[[", "{", "}", "coproc", "function"} {
		parts := analyze(t, shell.Quote([]string{name}))
		if len(parts) != 1 || parts[0].Command.Program != name {
			t.Errorf("%q reads back as %+v", name, parts)
		}
	}
}

func TestRandomWordsAgreeWithBash(t *testing.T) {
	pieces := []string{
		"a", "b.c", "/", "-", `\ `, `\$`, `''`, `'x y'`, `"$A"`, "${A}", "${E}", `"${U:-d}"`, "${P##*/}", "${P%.*}", "{p,q}", "{1..2}",
		`$'\x41'`, `"$(echo "$A")"`, "$(echo a b)", `"${L[@]}"`, `"$@"`, "${IFS}", `"${A:?}"`, "${HOME}",
	}
	random := rand.New(rand.NewSource(1))
	for range 20 {
		line := `A='a  b' E= P=/x/y.tar.gz; L=(p 'q r'); unset U; set -- 1 '2 3'; ` + show
		for range 20 {
			for range 1 + random.Intn(4) {
				line += pieces[random.Intn(len(pieces))]
			}
			line += " "
		}
		agreesWithBash(t, line+"end")
	}
}
