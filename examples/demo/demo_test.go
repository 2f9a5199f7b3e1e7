package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/policyd/policyd/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestEveryClaimHolds(t *testing.T) {
	m := rig.New(t, rig.AsSelf, rig.SystemWide)
	t.Setenv("HOME", m.Home)
	t.Setenv("XDG_CACHE_HOME", "")
	var out strings.Builder
	err := run(&out, filepath.Dir(m.Program("policyd")), false)
	if err != nil || !strings.Contains(out.String(), "✓") {
		t.Errorf("%v\n%s", err, &out)
	}
	m.WantNoFiles("~/.policyd")
}
