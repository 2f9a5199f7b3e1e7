package engine_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/policyd/policyd/internal/engine"
)

func denyAs(id string) string { return "rules: [{id: " + id + ", deny: {command: make}}]" }

func eventually(t testing.TB, want string, got func() string) {
	t.Helper()
	for end := time.Now().Add(20 * time.Second); !strings.Contains(got(), want); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("got %q, want %q", got(), want)
		}
	}
}

func (w *world) await(e *engine.Engine, want string) {
	w.t.Helper()
	eventually(w.t, want, func() string { return brief(w.decide(e, "make")) })
}

func TestReloadFollowsADirectory(t *testing.T) {
	for name, pick := range map[string]func(*world) string{
		"managed": func(w *world) string { return w.managed },
		"user":    func(w *world) string { return w.user },
		"project": func(w *world) string { return w.project },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			dir, e := pick(w), w.start(false)
			w.await(e, allowed)
			w.put(dir, denyAs("created"))
			w.await(e, "created")
			for _, id := range []string{"renamed", "again"} {
				w.write(dir+"/.tmp", denyAs(id))
				must(t, os.Rename(dir+"/.tmp", dir+"/config.yaml"))
				w.await(e, id)
			}
			w.put(dir+".new", denyAs("replaced"))
			must(t, os.Rename(dir, dir+".old"))
			must(t, os.Rename(dir+".new", dir))
			w.await(e, "replaced")
			w.put(dir, denyAs("edited"))
			w.await(e, "edited")
			must(t, os.Remove(dir+"/config.yaml"))
			w.await(e, allowed)
		})
	}
}

func TestReloadFollowsASymlink(t *testing.T) {
	w := newWorld(t)
	w.put(w.home+"/dotfiles", denyAs("first"))
	must(t, os.Mkdir(w.user, 0o700))
	must(t, os.Symlink("../dotfiles/config.yaml", w.user+"/config.yaml"))
	e := w.start(false)
	w.await(e, "first")
	w.put(w.home+"/dotfiles", denyAs("second"))
	w.await(e, "second")
}

func TestTheLastGoodRevisionOutlivesABrokenOneAndARestart(t *testing.T) {
	w := newWorld(t)
	w.put(w.user, denyAs("good"))
	e := w.start(false)
	w.put(w.user, "version: 1\nrulez: []")
	for range 2 {
		eventually(t, "config.yaml:2", func() string {
			if err := e.Policy("").User.Err; err != nil {
				return err.Error()
			}
			return ""
		})
		if got := brief(w.decide(e, "make")) + ", " + brief(w.decide(e, "ls")); got != "deny user good, "+allowed {
			t.Fatal(got)
		}
		e.Close()
		e = w.start(false)
	}
	w.put(w.user, denyAs("mended"))
	w.await(e, "mended")
	if err := e.Policy("").User.Err; err != nil {
		t.Error(err)
	}
}

func TestABrokenFirstPolicyDeniesItsScope(t *testing.T) {
	w := newWorld(t)
	e := w.start(false)
	w.await(e, allowed)
	w.put(w.project, "rulez: []")
	w.await(e, "deny user policy-error")
	if got := brief(e.Policy("").Decide(t.Context(), w.question("make"))); got != allowed {
		t.Errorf("outside the project: %s", got)
	}
	must(t, os.RemoveAll(w.project))
	w.await(e, allowed)
}
