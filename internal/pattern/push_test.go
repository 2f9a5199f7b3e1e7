package pattern

import (
	"regexp"
	"slices"
	"testing"
)

func TestParsePush(t *testing.T) {
	for _, c := range []struct {
		pattern, op, ref string
		want             bool
	}{
		{"main", "create", "refs/heads/main", true},
		{"main", "update", "refs/heads/main2", false},
		{"main", "update", "refs/tags/main", false},
		{"DELETE *", "delete", "refs/heads/a/b", true},
		{"update, delete refs/tags/*", "create", "refs/tags/v1", false},
		{"update|delete refs/tags/**", "update", "refs/tags/v/1", true},
	} {
		p, err := parsePush(c.pattern)
		if err != nil || c.want != (slices.Contains(p.Ops, c.op) && regexp.MustCompile(p.Ref).MatchString(c.ref)) {
			t.Errorf("%+v: got %+v and %v", c, p, err)
		}
	}
	for _, text := range []string{"", "delete", "main master", "force main", "{a"} {
		if _, err := parsePush(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
