package plain

import "testing"

func TestLine(t *testing.T) {
	for in, want := range map[string]string{
		"ls -l 'é 日本'":   "ls -l 'é 日本'",
		"a\x1b[2K\rb\n":  `a\x1b[2K\rb\n`,
		"a\u202eb\u200b": `a\u202eb\u200b`,
		"a\xffb\u0085":   `a\xffb\u0085`,
	} {
		if got := Line(in); got != want {
			t.Errorf("Line(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestClip(t *testing.T) {
	for in, want := range map[string]string{"": "", "日本語": "日本語", "日本語だ": "日本…"} {
		if got := Clip(in, 3); got != want {
			t.Errorf("Clip(%q, 3) = %q, want %q", in, got, want)
		}
	}
}
