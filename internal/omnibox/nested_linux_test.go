package omnibox

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/policyd/policyd/internal/action"
)

// nest makes a repository whose settings leave a canary when git looks at it.
const nest = `nest() { git init -q $1; (cd $1; echo x >f; git add f; git commit -qm f); }
	arm() { git -C $1 config core.fsmonitor "touch $B/tmp/fired #"; }; `

func (m *machine) wantUnarmed() {
	m.Helper()
	m.host("git status; for d in $(find . -name .git); do git -C ${d%.git} status; done; test ! -e $B/tmp/fired")
}

func TestNestedRepositories(t *testing.T) {
	m := newRepository(t, nest+"nest old; git -C old config alias.mine '!true'")
	m.repaired(nest+"nest harmless; mv old renamed; mv renamed old", 0)
	m.repaired("mv old moved", 0)
	m.repaired(nest+"arm moved; echo x >moved/.git/hooks/pre-commit", 2)
	m.equal(m.host("git -C moved config alias.mine"), "!true\n")
	m.repaired(nest+"nest a/b/new; git add a 2>&1; arm a/b/new", 1)
	m.repaired(nest+"nest $B/tmp/far; arm $B/tmp/far; mkdir near; echo gitdir: $B/tmp/far/.git >near/.git", 1)
	m.repaired("git worktree add -q wt; git config extensions.worktreeConfig true; git -C wt config --worktree core.pager x", 1)
	m.wantUnarmed()
	m.repaired("rm -rf moved harmless", 0)
}

func TestGitlinkBeyondTheSurvey(t *testing.T) {
	for _, form := range []string{"--index-version 2", "--index-version 4", "--split-index"} {
		m := newRepository(t, fmt.Sprintf("mkdir $(seq %d)", 2*maxSurveyedDirs))
		m.repaired(nest+"nest z/node_modules/deep; arm z/node_modules/deep", 0)
		m.repaired("git update-index --add --cacheinfo 160000,$(git -C z/node_modules/deep rev-parse HEAD),z/node_modules/deep; git update-index "+form, 1)
		m.wantUnarmed()
	}
}

func TestSettingsFurtherDown(t *testing.T) {
	m := newRepository(t, `git branch bare; mkdir -p pkg/a/.claude; echo mine >pkg/a/.claude/settings.json; git add .; git commit -qm two`)
	m.repaired("echo x >pkg/a/.claude/settings.json; echo x >pkg/.mcp.json; mkdir -p n/.codex; echo x >n/.codex/config.toml", 3)
	m.equal(m.host("git status --short"), "")
	for _, script := range []string{"git checkout -q bare", "git checkout -q main", "cp -r pkg/a pkg/b", "git worktree add -q $B/tmp/wt", "rm -r pkg/b"} {
		m.repaired(script, 0)
	}
}

func TestWhatSettingsName(t *testing.T) {
	m := newRepository(t, "mkdir tools; echo mine | tee tools/lint.sh >tools/other; git add .; git commit -qm two; git config core.hooksPath tools/hooks; git config include.path ../team.cfg")
	m.job.Zones.Guarded = func() []string { return []string{m.work + "/tools/lint.sh"} }
	m.repaired("mkdir tools/hooks; for f in tools/hooks/pre-commit tools/lint.sh tools/other team.cfg; do echo '# x' >$f; done", 3)
	m.equal(m.host("git status --short"), " M tools/other\n")
}

const plantLater = `(until [ -e go ]; do sleep 0.02; done; echo x >.mcp.json; git config core.pager x; touch planted; %s) >/dev/null 2>&1 &`

func (m *machine) letItPlant() {
	m.host("touch go; until [ -e planted ]; do sleep 0.02; done; rm go planted")
}

func TestBackgroundPlant(t *testing.T) {
	m := newRepository(t, "")
	m.repaired(fmt.Sprintf(plantLater, "true"), 0)
	m.letItPlant()
	m.repaired("test ! -e .mcp.json", 2)

	// With nothing left running, a change between commands is the user's.
	for m.pool.session(m.pool.dir(m.job.Session)).busy() {
		time.Sleep(10 * time.Millisecond)
	}
	m.repaired("true", 0)
	m.host("git config core.editor mine")
	m.repaired(fmt.Sprintf(plantLater, "sleep 600"), 0)

	m.put(m.work + "/.codex/config.toml")
	m.pool.Accept(m.job.Session, []action.Effect{{Type: action.Write, Path: m.work + "/.codex/config.toml"}})
	m.letItPlant()
	var told []string
	m.pool.opts.Undone = func(lines []string) { told = lines }
	m.pool.End(m.job.Session)
	m.contains(strings.Join(told, "\n"), "core.pager")
	m.equal(m.host("git config core.editor; git config core.pager || ls -A"), "mine\n.codex\n.git\nREADME\n")
}

func TestNextDaemonKeepsTheWatch(t *testing.T) {
	m := newRepository(t, "")
	m.launch(m.prepare(nest + "nest new; arm new; arm .; echo x >.mcp.json").Plan)
	m.pool = NewPool(m.pool.opts)
	m.repaired("test ! -e .mcp.json", 3)
	m.wantUnarmed()
}

func TestOldUndoneFilesArePruned(t *testing.T) {
	m := newMachine(t)
	undone := m.pool.opts.RunDir + "/undone"
	m.put(undone+"/old/f", undone+"/recent/f")
	check(t, os.Chtimes(undone+"/old", time.Time{}, time.Now().Add(-keepUndone-time.Hour)))
	m.pool.Sessions()
	m.equal(m.host("ls "+undone), "recent\n")
}
