package omnibox

import (
	"os/exec"
	"slices"
	"testing"

	"github.com/policyd/policyd/internal/omnibox/launch"
	"github.com/policyd/policyd/internal/zone"
)

// BenchmarkTrue compares a boxed true, from Prepare to Finish, with bare bwrap given the same mounts.
func BenchmarkTrue(b *testing.B) {
	m := newMachine(b)
	for _, name := range []string{".cargo/credentials", ".cargo/registry/x", ".nvm/x", ".local/bin/x", ".cache/go-build/x", ".ssh/x", "a/x", "b/x", "c/x", "src/app/.claude/x"} {
		m.put(m.home + "/" + name)
	}
	m.host("git init -q; git config --global user.name me")
	m.job.Zones.Workspace, m.job.Argv = zone.FindWorkspace(m.work, m.home), []string{"true"}
	m.works("true")
	boxed := func(b *testing.B) {
		for b.Loop() {
			run := must(m.pool.Prepare(b.Context(), m.job))
			if must(launch.Run(run.Plan)) != 0 || run.Finish() != nil {
				b.Fatal("true failed")
			}
		}
	}
	b.Run("boxed", boxed)
	b.Run("prepare", func(b *testing.B) {
		for b.Loop() {
			must(m.pool.Prepare(b.Context(), m.job)).Finish()
		}
	})
	s := m.pool.session(m.pool.dir(m.job.Session))
	args := slices.Concat(confinement, s.mountArgs("", "", s.state.View), []string{"--unshare-all", "--dev", "/dev", "--proc", "/proc", "true"})
	b.Run("bwrap", func(b *testing.B) {
		for b.Loop() {
			check(b, exec.Command("bwrap", args...).Run())
		}
	})
	m.host("for d in $(seq 200); do mkdir $d; (cd $d; seq 1000 | xargs touch); done")
	b.Run("boxed among 200000 files", boxed)
}
