package launch

import (
	"math/rand"
	"slices"
	"strings"
	"testing"
)

func TestSymptomsAreFoundHoweverOutputIsCut(t *testing.T) {
	want := []string{"touch: /a: Read-only file system", "open /b: permission denied", "connect ENETUNREACH"}
	noise := strings.Repeat("fine\n", 50) + strings.Repeat("x", 3*maxSymptomBytes) + "\n"
	random := rand.New(rand.NewSource(1))
	for range 200 {
		var s symptoms
		for text := []byte(noise + strings.Join(want, "\n"+noise)); len(text) > 0; {
			n := min(len(text), 1+random.Intn(200))
			s.read(text[:n])
			text = text[n:]
		}
		if got := s.found(); !slices.Equal(got, want) {
			t.Fatalf("found %q", got)
		}
	}
}
