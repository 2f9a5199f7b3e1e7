package omnibox

import (
	"fmt"
	"math/rand"
	"path/filepath"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/zone"
)

func TestDefaults(t *testing.T) {
	for _, name := range []string{"home apart", "home under temp"} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			if name == "home under temp" {
				m.job.Zones.Temp = []string{m.base}
			}
			for _, file := range []string{
				".ssh/id_ed25519", ".unknown/x", ".bashrc", ".cargo/credentials.toml", ".cargo/bin/cargo", ".cargo/registry/x",
				".nvm/node", ".npm-global/bin/claude", ".claude/local/claude", ".claude/settings.json", ".local/share/claude/v1",
				".local/share/keyrings/k", ".local/bin/x", ".cache/go-build/x", ".cache/other/x", ".dotfiles/gitconfig", ".dotfiles/x",
				"notes.txt", "src/app/.env", "src/app/.mcp.json", "src/app/.claude/settings.json", "src/app/.claude/worktrees/x",
			} {
				m.put(m.home + "/" + file)
			}
			m.put(m.base + "/tmp/bin/policyd")
			m.job.Zones.Own.Binaries = []string{m.base + "/tmp/bin/policyd"}
			m.host("ln -s .dotfiles/gitconfig ~/.gitconfig; ln -s ~/.local/share/claude/v1 ~/.local/bin/claude; ln -s src ~/code")
			const listing = "find ~ -name .policyd -prune -o -print | sort"
			before := m.host(listing)
			m.works("true")
			// Only the missing cache of an installed tool is made.
			m.equal(m.host("rmdir ~/.cargo/git; "+listing), before)

			m.works(
				"mkdir d; echo x >d/f; ln d/f g; echo x >$B/tmp/f; echo x >.claude/worktrees/x; echo x >/dev/shm/f", "cat /dev/shm/f",
				"cd; cat notes.txt .gitconfig .cargo/bin/cargo .nvm/node .npm-global/bin/claude .claude/local/claude .local/bin/claude code/app/.env",
				"cd; echo x >.cargo/registry/x; echo x >.cache/go-build/x; mkdir .cache/new .npm/new go/pkg", "test -d ~/.cache/new",
			)
			m.equal(m.host("cat g $B/tmp/f ~/.cache/go-build/x; ls ~/.cache"), "x\nx\nx\ngo-build\nother\n")

			m.put(m.home+"/.later", m.home+"/later")
			m.works("cat ~/later")
			for _, file := range []string{
				".ssh/id_ed25519", ".unknown/x", ".bashrc", ".cargo/credentials.toml", ".claude/settings.json",
				".local/share/keyrings/k", ".cache/other/x", ".dotfiles/x", ".policyd/config.yaml", ".later",
			} {
				m.fails("grep canary ~/" + file)
			}
			m.fails(
				"echo x >~/new", "echo x >~/.bash_profile", "echo x >~/notes.txt", "echo x >~/src/new", "echo x >~/.cargo/bin/cargo",
				"echo x >.mcp.json", "rm .mcp.json", "echo x >.claude/settings.json", "mv .claude moved", "ln .mcp.json link",
				"ln -s ~/notes.txt soft; echo x >soft", "echo x >$B/tmp/bin/policyd", "mv $B/tmp/bin $B/tmp/moved",
				"mv $B/users $B/moved", "mv ~ $B/users/moved", "test -w /proc/sys/kernel/core_pattern",
				"cat /proc/1/root"+m.home+"/.bashrc", "cat /proc/$PPID/root"+m.home+"/.bashrc",
			)
		})
	}
}

func TestMaskSurvivesSaveByRename(t *testing.T) {
	m := newMachine(t)
	m.put(m.home + "/.cargo/credentials.toml")
	for range 3 {
		m.fails("grep canary ~/.cargo/credentials.toml")
		m.host("cd ~/.cargo; for i in 1 2; do echo canary >new; mv new credentials.toml; done")
	}
}

func TestWorkspaceInDotDirectoryOrNone(t *testing.T) {
	m := newMachine(t)
	m.put(m.home+"/.config/nvim/init.lua", m.home+"/.config/other/x")
	m.job.Cwd = m.home + "/.config/nvim"
	m.job.Zones.Workspace = zone.FindWorkspace(m.job.Cwd, m.home)
	m.works("sed -i s/canary/x/ init.lua")
	m.fails("cat ../other/x")

	m.job.Session, m.job.Cwd, m.job.Zones.Workspace = "in home", m.home, zone.Workspace{}
	m.works("cat src/app/README")
	m.fails("touch new", "touch src/app/new", "cat .config/nvim/init.lua")

	m.job.Cwd, m.job.Argv = m.home+"/.config", []string{"true"}
	_, err := m.pool.Prepare(t.Context(), m.job)
	m.contains(fmt.Sprint(err), "hides the working directory")
}

func TestRules(t *testing.T) {
	m := newMachine(t)
	m.put(m.home+"/finance/a/x", m.home+"/notes/x", m.home+"/.tool/x", m.home+"/.aws/config", m.home+"/.policyd/ca/bundle.pem",
		m.home+"/.policyd/ca/key.pem", m.work+"/a/b/.env", m.work+"/db/[v1]/m.sql")
	m.works("cat ~/finance/a/x")
	m.host("ln -s ~/.aws $B/tmp/planted")
	m.job.Hidden = []Rule{{Pattern: m.home + "/finance/**"}, {Pattern: m.work + "/**/.env"}, {Pattern: m.home + "/.policyd"}}
	m.job.ReadOnly = []Rule{{Pattern: m.work + "/db/[v1]/**"}, {Pattern: m.work + "/absent/file"}}
	m.job.Writable = []Rule{{Pattern: m.home + "/notes/**"}, {Pattern: m.work + "/db/*/m.sql"}, {Pattern: m.home + "/.policyd/**"}, {Pattern: m.base + "/tmp/planted"}}
	m.job.Readable = []Rule{{Pattern: m.home + "/.tool"}, {Pattern: m.home + "/finance/a"}, {Pattern: m.home + "/.policyd/ca/bundle.pem"}, {Pattern: m.home + "/.policyd/**/*.pem"}}
	m.works("echo x >~/notes/new", "cat ~/.tool/x ~/.policyd/ca/bundle.pem db/*/m.sql")
	m.fails("cat ~/finance/a/x", "touch ~/finance/new", "cat a/b/.env", "mv a c", "rm db/*/m.sql", "mv db c", "cat ~/.aws/config",
		"cat ~/.policyd/ca/key.pem", "echo x >~/.policyd/ca/bundle.pem", "echo x >~/.policyd/config.yaml")
	m.works("mkdir absent; echo x >absent/file")
	if exists(m.work+"/absent/file") || len(m.repairs) != 1 {
		t.Errorf("a denied path was made: %q", m.repairs)
	}
}

func TestApprovalWidensOneCommand(t *testing.T) {
	m := newMachine(t)
	m.put(m.home+"/docs/a", m.home+"/docs/b", m.home+"/.ssh/config", m.home+"/.ssh/key", m.home+"/.bashrc", m.home+"/denied/x", m.work+"/.mcp.json")
	m.job.ReadOnly = []Rule{{Pattern: m.home + "/denied/**"}}
	for _, c := range []struct {
		kind                action.EffectType
		path, works, beyond string
	}{
		{action.Write, "docs/a", "sed -i s/canary/x/ ~/docs/a", "echo x >~/docs/b"},
		{action.Delete, "docs/a", "rm ~/docs/a", "rm ~/docs/b"},
		{action.Write, "new/dir/f", "mkdir -p ~/new/dir; echo x >~/new/dir/f", "grep canary ~/.bashrc || cat ~/.ssh/key || touch ~/docs/c"},
		{action.Read, ".ssh/config", "cat ~/.ssh/config", "cat ~/.ssh/key || echo x >~/.ssh/config"},
		{action.Write, ".bashrc", "sed -i s/canary/x/ ~/.bashrc", "cat ~/.policyd/config.yaml"},
		{action.Write, "src/app/.mcp.json", "sed -i s/canary/x/ .mcp.json", "touch ~/src/x"},
		{action.Write, "denied/x", "", "echo x >~/denied/x"},
		{action.Write, ".policyd/config.yaml", "", "echo x >~/.policyd/config.yaml"},
		{action.Read, ".policyd/config.yaml", "", "cat ~/.policyd/config.yaml"},
	} {
		m.job.Approved = []action.Effect{{Type: c.kind, Path: m.home + "/" + c.path}}
		m.fails(c.beyond)
		if m.works(c.works); len(m.repairs) > 0 {
			t.Errorf("%s: %q", c.works, m.repairs)
		}
		if m.job.Approved = nil; c.works != "" {
			m.fails(c.works)
		}
	}
	m.equal(m.host("cat ~/new/dir/f ~/.bashrc .mcp.json; ls ~/docs"), "x\nx\nx\nb\n")

	m.job.Approved = []action.Effect{{Type: action.Write, Path: m.home + "/another"}}
	m.works("echo x >~/.bash_profile")
	if exists(m.home + "/.bash_profile") {
		t.Error("a start-up file came in with an approval for another")
	}
}

func TestSwappedDirectoryStopsTheCommand(t *testing.T) {
	m := newMachine(t)
	m.works("true")
	m.put(m.work + "/.claude/x")
	run := m.prepare("touch ran")
	m.host("mv .claude old; mkdir .claude")
	out, exit := m.launch(run.Plan)
	if m.contains(out, "was replaced"); exit != 126 || exists(m.work+"/ran") {
		t.Errorf("exit %d: %s", exit, out)
	}
}

// Whatever box the holder was started with, each command gets the one that its own rules describe.
func TestRandomRulesHoldOverAnyView(t *testing.T) {
	m := newMachine(t)
	var dirs []string
	for _, top := range []string{m.work, m.home + "/.dot", m.home + "/plain", m.base + "/tmp"} {
		for _, sub := range []string{"a", "a/b", "a-b"} {
			dirs = append(dirs, filepath.Join(top, sub))
			m.put(filepath.Join(top, sub, "f"))
		}
	}
	random := rand.New(rand.NewSource(1))
	for round := range 40 {
		m.job.Session = fmt.Sprint(round / 8)
		for _, rules := range []*[]Rule{&m.job.Hidden, &m.job.ReadOnly, &m.job.Writable, &m.job.Readable} {
			*rules = nil
			for range random.Intn(3) {
				*rules = append(*rules, Rule{Pattern: dirs[random.Intn(len(dirs))] + "/**"})
			}
		}
		spec := must(m.pool.specify(t.Context(), m.job, &past{}))
		want := ""
		for _, dir := range dirs {
			want += fmt.Sprint(spec.at(dir + "/f").Access)
		}
		m.equal(m.works(`for d in `+strings.Join(dirs, " ")+`; do
			if test -w $d/f; then printf 2; elif test -r $d/f; then printf 1; else printf 0; fi; done`), want)
	}
}

func TestEnvironment(t *testing.T) {
	m := newMachine(t)
	kept := []string{"GIT_AUTHOR_NAME=me", "TOKENIZERS_PARALLELISM=1", "GIT_CONFIG_KEY_0=a.b", "MY_TOKEN=kept", "URL=http://h:80/@x", "LD_PRELOAD="}
	dropped := []string{"GH_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "npm_config__authToken", "STRIPE_KEY", "SSH_AUTH_SOCK", "API_TOKEN"}
	for _, name := range dropped {
		m.job.Env = append(m.job.Env, name+"=canary")
	}
	m.job.Env = append(append(m.job.Env, kept...), "DATABASE_URL=postgres://u:canary@h/db")
	m.job.KeepEnv, m.job.SetEnv = []string{"MY_*"}, []string{"API_TOKEN=placeholder", "B=set"}
	out := m.works("env")
	for _, v := range append(kept, m.job.SetEnv...) {
		m.contains(out, v+"\n")
	}
	if box := fmt.Sprint(m.prepare("true").Plan.Box); strings.Contains(out, "canary") || strings.Contains(box, "placeholder") {
		t.Errorf("a secret is in the environment or in bwrap's arguments:\n%s", out)
	}
}
