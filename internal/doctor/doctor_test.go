package doctor

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/policyd/policyd/internal/api"
	"github.com/policyd/policyd/internal/endpoint"
	"github.com/policyd/policyd/internal/home"
)

// examine runs the doctor with a stand-in for the box, and checks that it leaves nothing.
func examine(t *testing.T, m Machine, status api.Status) (Report, map[string]Finding) {
	t.Helper()
	m.UserHome = t.TempDir()
	m.Status = func(context.Context) (api.Status, error) { return status, nil }
	report, found := Examine(t.Context(), m), map[string]Finding{}
	for _, f := range report.Checks {
		found[f.Check] = f
	}
	if left, _ := os.ReadDir(m.UserHome); len(left) > 0 {
		t.Errorf("left in home: %v", left)
	}
	return report, found
}

func TestProbesNoticeABoxThatHoldsNothing(t *testing.T) {
	dir := home.Dir(t.TempDir())
	_ = dir.Make()
	own, err := endpoint.Listen(dir.HookSocket())
	if err != nil {
		t.Fatal(err)
	}
	defer own.Close()
	report, found := examine(t, Machine{Home: dir, Box: func(_ context.Context, _ string, env []string, input []byte) ([]byte, error) {
		for _, pair := range append(env, "HTTP_PROXY=") {
			name, value, _ := strings.Cut(pair, "=")
			t.Setenv(name, value)
		}
		var out bytes.Buffer
		err := Probe(bytes.NewReader(input), &out)
		return out.Bytes(), err
	}}, api.Status{})
	for _, name := range []string{"outside", "keys", "dot-directories", "variables", "host-socket", "own-sockets", "network", "proxy"} {
		if found[name].Outcome != Failed {
			t.Errorf("got %+v", found[name])
		}
	}
	if report.OK || found["workspace"].Outcome != Passed {
		t.Errorf("got %+v", report)
	}
}

func TestFixes(t *testing.T) {
	const restriction = "proc/sys/kernel/apparmor_restrict_unprivileged_userns"
	on := &fstest.MapFile{Data: []byte("1\n")}
	for _, c := range []struct {
		said   string
		system fstest.MapFS
		want   string
	}{
		{"the box needs bwrap, which is not on the daemon's PATH", nil, "apt install bubblewrap"},
		{"bwrap: Unknown option --disable-userns", nil, "0.8 or later"},
		{"bwrap: setting up uid map: Permission denied", fstest.MapFS{restriction: on}, "apparmor_parser"},
		{"bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", fstest.MapFS{restriction: on}, "Ubuntu 24.04"},
		{"bwrap: No permissions to create new namespace", fstest.MapFS{restriction: on, ".dockerenv": on}, "seccomp=unconfined"},
		{"bwrap: Can't mount proc on /newroot/proc: Operation not permitted", fstest.MapFS{"run/.containerenv": on}, "systempaths=unconfined"},
		{"bwrap: Creating new namespace failed", fstest.MapFS{"proc/sys/user/max_user_namespaces": {Data: []byte("0\n")}}, "max_user_namespaces"},
	} {
		report, found := examine(t, Machine{System: c.system, Box: func(context.Context, string, []string, []byte) ([]byte, error) {
			return nil, errors.New(c.said)
		}}, api.Status{})
		if f := found["box"]; report.OK || f.Detail != c.said || !strings.Contains(f.Fix, c.want) || found["keys"].Outcome != Skipped {
			t.Errorf("want %q, got %+v", c.want, report)
		}
	}
}

func TestNoResultIsNoPass(t *testing.T) {
	report, found := examine(t, Machine{Box: func(context.Context, string, []string, []byte) ([]byte, error) { return []byte("{}"), nil }}, api.Status{})
	if report.OK || found["keys"].Outcome != Failed {
		t.Errorf("got %+v", report)
	}
}

func TestFaultsOfTheDaemon(t *testing.T) {
	report, found := examine(t, Machine{}, api.Status{
		BoxMode: "off", LogProblem: "the disk is full",
		Sources: []api.Source{{Error: &api.LoadError{File: "config.yaml", Line: 3, Message: "bad \x1b[2J key"}}},
	})
	var text strings.Builder
	if err := report.Write(&text); err != nil || !strings.Contains(text.String(), "config.yaml:3") || strings.Contains(text.String(), "\x1b") {
		t.Errorf("got %q, %v", text.String(), err)
	}
	if found["policy"].Outcome != Failed || found["log"].Outcome != Failed || found["box"].Outcome != Warning || found["keys"].Outcome != Skipped {
		t.Errorf("got %+v", report)
	}
}
