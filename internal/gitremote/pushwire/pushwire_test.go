package pushwire

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	zero, one = strings.Repeat("0", 40), strings.Repeat("1", 40)
	toMain    = one + " " + one + " refs/heads/main"
	dropTag   = one + " " + zero + " refs/tags/v1"
)

func packets(lines ...string) string {
	var out []byte
	for _, line := range lines {
		out = appendPacket(out, line)
	}
	return string(out) + "0000"
}

func signed(lines ...string) string {
	return packets(slices.Concat([]string{"push-cert\x00 report-status", "certificate version 0.1\n"}, lines, []string{"push-cert-end\n"})...)
}

const begin = "-----BEGIN SSH SIGNATURE-----\n"

var readable = map[string]string{
	packets(): "",
	packets(toMain+"\x00 report-status push-options", dropTag+"\n"):                    "refs/heads/main refs/tags/v1",
	packets("shallow "+one+"\n", toMain+"\x00"):                                        "refs/heads/main",
	packets(strings.Repeat("0", 64) + " " + strings.Repeat("a", 64) + " refs/heads/é"): "refs/heads/é",
	signed("\n", dropTag+"\n", begin, "\n", "abc\n"):                                   "refs/tags/v1",
}

var unreadable = []string{
	"", "00", "0001", "0004", "+00a", "ffff", strings.TrimSuffix(packets(toMain), "0000"),
	packets(toMain + "\n" + dropTag), packets(toMain + " "), packets(toMain, dropTag+"\x00x"), packets("shallow x"),
	packets(one + " " + one + " main"), packets(one + " " + one + " refs/heads/x/../main"), packets(one + " " + one + " refs/heads//main"),
	packets(toMain, "push-cert"), packets(slices.Repeat([]string{toMain}, MaxUpdates+1)...),
	packets(slices.Repeat([]string{"shallow " + one}, 100000)...),
	signed("\n", toMain+"\n"), signed("\n"+dropTag+"\n", "\n", begin), signed("\n", begin, dropTag+"\n", begin),
	signed("\n", toMain, "x\n", begin), signed("push-cert-end\n", dropTag+"\n", "\n", begin),
}

func TestRead(t *testing.T) {
	for text, want := range readable {
		r := strings.NewReader(text + "PACK")
		push, err := Read(r)
		var refs []string
		for _, u := range push.Updates {
			refs = append(refs, u.Ref)
		}
		if rest, _ := io.ReadAll(r); err != nil || strings.Join(refs, " ") != want || string(push.Raw) != text || string(rest) != "PACK" {
			t.Errorf("%q: got %v and %v, leaving %q", text, refs, err, rest)
		}
	}
	for _, text := range unreadable {
		if push, err := Read(strings.NewReader(text)); err == nil {
			t.Errorf("%.200q was read as %d updates", text, len(push.Updates))
		}
	}
}

func FuzzRead(f *testing.F) {
	for text := range readable {
		f.Add([]byte(text))
	}
	for _, text := range unreadable {
		f.Add([]byte(text[:min(len(text), 500)]))
	}
	form := regexp.MustCompile(`^[0-9a-f]+ [0-9a-f]+ refs/\S+$`)
	f.Fuzz(func(t *testing.T, data []byte) {
		push, err := Read(bytes.NewReader(data))
		if err != nil {
			return
		}
		if !bytes.HasPrefix(data, push.Raw) || !bytes.HasSuffix(push.Raw, []byte("0000")) {
			t.Fatalf("%q would be sent for %q", push.Raw, data)
		}
		for _, u := range push.Updates {
			if line := u.Old + " " + u.New + " " + u.Ref; !form.MatchString(line) || !bytes.Contains(push.Raw, []byte(line)) {
				t.Fatalf("%q is not in %q", line, push.Raw)
			}
		}
		if report := push.Refusal("no"); report != nil && bytes.Count(report, []byte("ng refs/")) < len(push.Updates) {
			t.Fatalf("%q does not refuse all of %v", report, push.Updates)
		}
	})
}
