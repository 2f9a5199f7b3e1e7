package zone_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/zone"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

// machine has its home, h, below its temp directory, and its workspace at h/w.
func machine(t *testing.T) (*zone.Map, string) {
	root := zone.Resolve(t.TempDir())
	w := root + "/h/w"
	return &zone.Map{
		Home: root + "/h", Temp: []string{root}, Own: zone.Own{Home: root + "/h/.policyd"},
		Workspace: zone.Workspace{Root: w, Trees: []string{w}, GitDirs: []string{w + "/.git"}},
	}, root
}

func TestPlace(t *testing.T) {
	m, root := machine(t)
	w := m.Workspace.Root
	for _, file := range []string{"/w/d/a.go", "/w/d/b.txt", "/w/d/.env", "/far/deep/x"} {
		write(t, m.Home+file, "")
	}
	for link, target := range map[string]string{"out": "../far/deep", "dangling": "../new", "loop": "loop", ".env": "../far/deep/x"} {
		must(t, os.Symlink(target, w+"/"+link))
	}
	for _, c := range []struct {
		effect action.Effect
		want   string
	}{
		{action.Effect{Path: "out/x"}, "/h/far/deep/x home[]"},
		{action.Effect{Path: "out/../y"}, "/h/far/y home[]"},
		{action.Effect{Path: "none/../out/x"}, "/h/far/deep/x home[]"},
		{action.Effect{Path: "out", NoFollow: true}, "/h/w/out workspace[]"},
		{action.Effect{Path: "out/", NoFollow: true}, "/h/far/deep home[]"},
		{action.Effect{Path: "dangling"}, "/h/new home[]"},
		{action.Effect{Path: "loop"}, "/h/w/loop workspace[]"},
		{action.Effect{Path: ".env"}, "/h/far/deep/x home[secret]"},
		{action.Effect{Path: "../w2"}, "/h/w2 home[]"},
		{action.Effect{Path: "../../t"}, "/t temp[]"},
		{action.Effect{Path: "d", Unknown: true}, "an unknown path under /h/w/d unknown[]"},
		{action.Effect{Path: "d/*.go", Glob: true}, "/h/w/d/a.go workspace[]"},
		{action.Effect{Path: "d/.e*", Glob: true}, "/h/w/d/.env workspace[secret]"},
		{action.Effect{Path: "o*/x", Glob: true}, "/h/far/deep/x home[]"},
		{action.Effect{Path: "d/*.c", Glob: true}, "/h/w/d/*.c workspace[]"},
		{action.Effect{Path: "d/*", Glob: true}, "/h/w/d/* workspace[], /h/w/d/a.go workspace[], /h/w/d/b.txt workspace[]"},
	} {
		c.effect.Path = w + "/" + c.effect.Path
		var placed []string
		for _, e := range m.Place([]action.Effect{c.effect}) {
			placed = append(placed, strings.TrimSpace(fmt.Sprintf("%s %s%v", e, e.Zone, e.Tags)))
		}
		if got := strings.ReplaceAll(strings.Join(placed, ", "), root, ""); got != c.want {
			t.Errorf("%s: got %s, want %s", c.effect.Path, got, c.want)
		}
	}
}

func TestTags(t *testing.T) {
	m, _ := machine(t)
	for path, want := range map[string]string{
		"~/.ssh/id_rsa": "secret startup", "~/.ssh/id_rsa.pub": "startup", "~/.AWS/config": "secret", "~/.config": "holds-secrets",
		"~/w/.env.local": "secret", "~/w/.env.example": "", "~/w": "workspace-root", "~/w/.git/objects": "git-dir", "~/w/.git/index.lock": "",
		"~/w/.git/hooks/pre-push": "git-hooks", "~/w/.git/modules/a/config": "git-hooks", "~/w/a/.mcp.json": "harness-settings",
		"~/.claude/settings.json": "harness-settings", "~/.claude/plans/a.md": "harness-notes",
		"~": "holds-policyd home-root workspace-root holds-secrets", "/usr": "system-root", "/usr/src": "", "/dev/sda1": "disk", "/dev/shm/sda": "",
	} {
		if got := strings.Join(m.Tags(strings.Replace(path, "~", m.Home, 1)), " "); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestHomeIsNeverTemp(t *testing.T) {
	m, root := machine(t)
	for _, dir := range []string{m.Home, root} {
		if dirs := zone.TempDirs(dir, m.Home); slices.Contains(dirs, dir) {
			t.Errorf("TMPDIR=%s gave %v", dir, dirs)
		}
	}
}
