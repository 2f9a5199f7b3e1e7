package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/policyd/policyd/test/rig"
)

// guardedBranches makes two branches that differ in a guarded file.
const guardedBranches = `mkdir .claude; echo '{}' >.claude/settings.json; git add .; git commit -qm main
git checkout -qb other; echo '{"model": "x"}' >.claude/settings.json; git commit -qam other; git checkout -q main
`

func TestGitWorksInTheBox(t *testing.T) {
	const addSubmodule = `git clone -q . ../lib; git -C ../lib branch other $(git rev-parse other)
git -c protocol.file.allow=always submodule add -q "$HOME/lib" sub; git commit -qm sub; git -C sub branch -q other origin/other`
	for name, shape := range map[string]struct{ setUp, begin, work string }{
		"clone":                    {"", "~/project", "."},
		"linked worktree":          {"git checkout -q --detach; git worktree add -q ../linked main", "~/linked", "."},
		"submodule":                {addSubmodule, "~/project/sub", "."},
		"submodule from the outer": {addSubmodule, "~/project", "sub"},
	} {
		t.Run(name, func(t *testing.T) {
			asUserAndRoot(t, func(t *testing.T, m *rig.Machine) {
				m.Run("sh", "-ec", guardedBranches+shape.setUp).OK()
				temp := strings.TrimSpace(m.Run("mktemp", "-d", "/tmp/gitwork.XXXXXX").OK().Stdout)
				t.Cleanup(func() { _ = os.RemoveAll(temp) })
				m.Run("git", "init", "-q", "--bare", temp+"/remote").OK()
				inBox := func(script string) []string { return probeArgs(m, "one", "set -e; cd "+shape.work+"; "+script) }
				status := func(when string) {
					if r := m.Run("git", "-C", m.Path(shape.begin)+"/"+shape.work, "status", "--short", "--ignored").OK(); r.Stdout != "" {
						t.Errorf("litter %s: %v", when, r)
					}
				}
				for _, step := range []string{
					"git checkout -q other", "grep -q model .claude/settings.json; git checkout -q main",
					"! grep -q model .claude/settings.json || exit 1; git checkout -qb topic; echo a >a; git add a; git commit -qm a",
					"git rebase -q other", "grep -q model .claude/settings.json; echo b >a; git stash -q; git stash pop -q; git commit -qam b",
					"git remote add up " + temp + "/remote; git push -qu up topic", "test $(git rev-parse --abbrev-ref @{u}) = up/topic",
					"git worktree add -q -b side " + temp + "/side", "cd " + temp + "/side; grep -q model .claude/settings.json; git commit -q --allow-empty -m side",
				} {
					cmd := m.Command("policyd", inBox(step)...)
					cmd.Dir = m.Path(shape.begin)
					if r := m.Start(cmd)(); r.Exit != 0 || strings.Contains(r.Stderr, "policyd") {
						t.Fatalf("%s: %v", step, r)
					}
				}
				status("after the commands")

				cmd := m.Command("policyd", inBox("touch "+temp+"/running; exec sleep 600 >/dev/null 2>&1")...)
				cmd.Dir = m.Path(shape.begin)
				wait := m.Start(cmd)
				m.Await("the command", func() bool { return m.Exists(temp + "/running") })
				status("during a command")
				if err := cmd.Process.Kill(); err != nil {
					t.Fatal(err)
				}
				wait()
				status("after SIGKILL")
			})
		})
	}
}

func TestGitDoesNotTakeHiddenFilesForDeleted(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, m *rig.Machine) {
		m.Run("sh", "-ec", "mkdir private; echo a >private/a; echo a >b; git add .; git commit -qm a; echo b >b").OK()
		m.Configure(`rules: [{deny: {read: "private/**"}}]`)
		m.Policyd("run", "--", "git", "commit", "-qam", "b").OK()
		if changed := m.Run("git", "show", "--format=", "--name-status").OK().Stdout; changed != "M\tb\n" {
			t.Errorf("the commit holds %q", changed)
		}
	})
}
