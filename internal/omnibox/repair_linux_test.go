package omnibox

import (
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/zone"
)

func newRepository(t *testing.T, script string) *machine {
	m := newMachine(t)
	m.host("git config --global user.name me; git config --global user.email me@example.test; git init -qb main; git add .; git commit -qm one; " + script)
	m.job.Zones.Workspace = zone.FindWorkspace(m.work, m.home)
	return m
}

func (m *machine) repaired(script string, want int) {
	m.Helper()
	if m.works(script); len(m.repairs) != want || strings.Contains(strings.Join(m.repairs, ""), "could not") {
		m.Errorf("%s: want %d repairs, got %q", script, want, m.repairs)
	}
}

func TestPlantedFilesAreMovedAside(t *testing.T) {
	m := newRepository(t, "")
	m.fails("echo x >.git/hooks/pre-commit", "mv .git moved", "mv .git/hooks .git/moved")
	m.repaired("echo planted >.mcp.json", 1)
	_, saved, _ := strings.Cut(m.repairs[0], `kept at "`)
	saved, _, _ = strings.Cut(saved, `"`)
	m.equal(string(readPlain(saved)), "planted\n")
	m.repaired("mkdir -p .claude/a; echo x >.claude/a/b; echo x >.claude/settings.json; chmod 0 .claude/a .claude", 2)
	m.repaired("ln -s ~ .policyd; mkfifo .codex; echo elsewhere >.git/commondir", 3)
	m.equal(m.host("git status --short; ls -A"), ".git\nREADME\n")
}

func TestSymlinkedGuard(t *testing.T) {
	m := newRepository(t, "mkdir team; rm -r .git/hooks; ln -s ../team .git/hooks")
	m.fails("echo x >.git/hooks/pre-commit", "echo x >team/pre-commit")
	m.repaired("rm .git/hooks; mkdir .git/hooks; echo x >.git/hooks/pre-commit", 2)
	m.equal(m.host("readlink .git/hooks"), "../team\n")
}

func TestGitSettings(t *testing.T) {
	m := newRepository(t, "git init -q --bare $B/tmp/origin; git config alias.mine '!echo \"a\\b\"'")
	m.repaired("git remote add origin $B/tmp/origin; git push -qu origin main; git stash -q; git worktree add -q ../../../../tmp/linked", 0)
	m.repaired("git worktree remove $B/tmp/linked", 0)
	want := m.host("git config --local --list | sort")
	m.contains(want, "branch.main.remote=origin")
	for _, setting := range []string{"core.fsmonitor x", "core.hooksPath x", "include.path x", "alias.mine x", "--unset alias.mine", "remote.x.url ext::x", "filter.A.clean x"} {
		m.repaired("git config "+setting, 1)
		m.equal(m.host("git config --local --list | sort"), want)
	}
	for _, script := range []string{"echo '[broken' >>.git/config", "rm .git/config", "cp .git/config c; ln -sf ../c .git/config"} {
		m.repaired(script, 1)
		m.equal(m.host("test ! -h .git/config; git config --local --list | sort"), want)
	}
	m.repaired("git config user.name 'A \"B\"'; git config core.pager x", 1)
	m.equal(m.host("git config --local --list | sort"), want+"user.name=A \"B\"\n")
}

func TestGitInit(t *testing.T) {
	m := newMachine(t)
	m.repaired("git init -q; git config core.editor x; echo x >.git/hooks/pre-commit", 2)
	m.host("git status; ! git config core.editor; test ! -e .git/hooks/pre-commit")
	m.job.Session = "another"
	m.host("rm -r .git")
	m.repaired("git init -q", 0)
}

func TestTrackedGuards(t *testing.T) {
	m := newRepository(t, `mkdir .claude; echo main >.claude/settings.json; git add .; git commit -qm main
		git checkout -qb other; echo other | tee .mcp.json >.claude/settings.json; git add .; git commit -qm other
		git checkout -q main; echo local >.claude/settings.local.json`)
	m.repaired("git checkout -q other", 0)
	m.equal(m.host("cat .claude/settings.json .mcp.json"), "other\nother\n")
	m.repaired("git checkout -q main", 0)
	m.repaired("rm .claude/settings.local.json", 1)
	m.repaired("git rm -q .claude/settings.json; git commit -qm gone", 1)
	m.repaired("echo new >.claude/settings.json; git add .claude/settings.json; git commit -qm new", 1)
	m.equal(m.host("cat .claude/*; ls -A"), "main\nlocal\n.claude\n.git\nREADME\n")
}

func TestLinkedWorktree(t *testing.T) {
	m := newRepository(t, "git worktree add -q ../linked")
	m.job.Cwd = m.home + "/src/linked"
	m.job.Zones.Workspace = zone.FindWorkspace(m.job.Cwd, m.home)
	m.repaired("echo x >f; git add f; git commit -qm f", 0)
	m.fails("echo x >.git", "echo x >../app/.git/hooks/pre-commit")
	m.repaired("echo /elsewhere >../app/.git/worktrees/linked/commondir", 1)
}

func TestOverlappingCommandDoesNotBringAPlantBack(t *testing.T) {
	m := newRepository(t, "")
	planter := m.prepare("git config core.fsmonitor x")
	m.launch(planter.Plan)
	bystander := m.prepare("true")
	if first, second := planter.Finish(), bystander.Finish(); len(first) != 1 || len(second) != 0 {
		t.Errorf("repairs: %q, then %q", first, second)
	}
	m.equal(m.host("git config core.fsmonitor || true"), "")
}
