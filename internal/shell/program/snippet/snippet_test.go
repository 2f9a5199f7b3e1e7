package snippet

import (
	"testing"

	"github.com/policyd/policyd/internal/shell/word"
)

func FuzzScan(f *testing.F) {
	for _, seed := range []string{`open(f"{a}/b", "w")`, `s/a/b/; qx{a}; open(F, "<a")`, "x = `${a.b(c)}`; (x / 'a').read_text()", `%x(a); "a" | getline`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for lang := Python; lang <= Awk; lang <<= 1 {
			for _, use := range Scan(lang, text, "/home/a", &word.Budget{}) {
				if use.Kind > UnknownCode || len(use.Words) == 0 && use.Kind < ForkBomb {
					t.Errorf("malformed use %v", use)
				}
			}
		}
	})
}
