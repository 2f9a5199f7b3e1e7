package claudecode

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/harness"
)

const usersOwn = `{
    "z": 1.50,
    "hooks": {
        "PreToolUse": [
            {"matcher": "Bash", "hooks": [{"type": "command", "command": "a && b <c"}]}
        ]
    },
    "env": {
        "CLAUDE_CODE_SHELL_PREFIX": "/my/prefix"
    }
}
`

func TestInstallAndUninstall(t *testing.T) {
	for name, original := range map[string]string{
		"blank": "\n", "empty": "{ }", "one line": `{"model":"x","env":{},"hooks":{"PreToolUse":[]}}`, "own": usersOwn,
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(usersOwn, "\n", "\r\n"), "repeated key": `{"env":{"A":"1"},"env":{"B":"2"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.write(m.settings, original)
			m.install()
			text := m.text(m.settings)
			if settings, err := decode([]byte(text)); err != nil || !isInstalled(m.site, settings) || rejectedKey(settings) != "" {
				t.Fatalf("%v:\n%s", err, text)
			}
			if strings.Contains(original, "\r") && strings.Count(text, "\r\n") != strings.Count(text, "\n") {
				t.Errorf("mixed line ends: %q", text)
			}
			if again := m.install(); len(again.Changes) > 0 {
				t.Errorf("second install: %+v", again)
			}
			old := m.site.Hook
			m.site.Hook = m.root + "/new/policyd-hook"
			m.write(m.site.Hook, "")
			m.install()
			if got := m.text(m.settings); got != strings.ReplaceAll(text, old, m.site.Hook) || !sameFile(prefix(m.site), m.site.Hook) {
				t.Errorf("after a move:\n%s", got)
			}
			m.uninstall()
			if got := m.text(m.settings); got != original {
				t.Errorf("got %q, want %q", got, original)
			}
			if again := m.uninstall(); len(again.Changes) > 0 {
				t.Errorf("second uninstall: %+v", again)
			}
		})
	}
}

func TestUninstallKeepsLaterEdits(t *testing.T) {
	m := newMachine(t)
	m.write(m.settings, usersOwn)
	wantText(t, fmt.Sprint(m.install().Warnings), "/my/prefix")
	m.write(m.settings, strings.Replace(m.text(m.settings), "1.50", "2", 1))
	m.uninstall()
	if got := m.text(m.settings); got != strings.Replace(usersOwn, "1.50", "2", 1) {
		t.Errorf("got\n%s", got)
	}
}

func TestInstallThroughALinkToNoFile(t *testing.T) {
	m := newMachine(t)
	m.from.Env[configVar] = m.root + "/bin"
	link, target := m.root+"/bin/settings.json", m.root+"/dotfiles/claude.json"
	m.must(os.Symlink("../dotfiles/claude.json", link))
	m.install()
	wantText(t, m.text(target), m.site.Hook)
	m.uninstall()
	for _, path := range []string{target, m.settings, prefix(m.site)} {
		if _, err := os.Lstat(path); err == nil {
			t.Errorf("%s exists", path)
		}
	}
	_, err := os.Readlink(link)
	m.must(err)
}

func TestBadSettingsAreReported(t *testing.T) {
	m := newMachine(t)
	for text, want := range map[string]string{
		"{\n\"a\": 1,\n}": "line 3", "// c\n{}": "line 1", "[]": "not a JSON object", `{"hooks": []}`: `"hooks"`, `{"model": 5}`: `"model"`,
	} {
		m.write(m.settings, text)
		_, err := m.installer().Install()
		wantText(t, fmt.Sprint(err), m.settings, want)
	}
}

func TestInstallWarns(t *testing.T) {
	m := newMachine(t)
	m.write(m.settings, `{"sandbox":{"enabled":true},"disableAllHooks":true}`)
	m.write(m.managed+"/managed-settings.json", `{"allowManagedHooksOnly":true}`)
	wantText(t, fmt.Sprint(m.install().Warnings), "sandbox is on", "disableAllHooks", "allowManagedHooksOnly")
}

func TestInstallDoesNotOverwriteARacingEdit(t *testing.T) {
	m := newMachine(t)
	plan, err := m.installer().Install()
	m.must(err)
	m.write(m.settings, usersOwn)
	if err := plan.Apply(); err == nil || m.text(m.settings) != usersOwn {
		t.Errorf("error %v, file:\n%s", err, m.text(m.settings))
	}
}

func TestPrefixThatTheCLIWouldSplit(t *testing.T) {
	m := newMachine(t)
	m.site.Home = m.root + `/it's -a "$home"`
	m.install()
	value := prefix(m.site)
	split := strings.LastIndex(value, " -")
	for _, argv := range [][]string{{value, "a b"}, {value[:split], value[split+1:], "a b"}} {
		out, err := exec.Command(argv[0], argv[1:]...).Output()
		if want := "[claude-code][--home][" + m.site.Home + "][--shell][a b]"; err != nil || string(out) != want {
			t.Errorf("%q: got %s, %v", argv, out, err)
		}
	}
}

func TestExampleIsWhatInstallWrites(t *testing.T) {
	m := newMachine(t)
	want, err := withPolicyd(harness.Site{Home: "/home/dev/.policyd", Hook: "/home/dev/.local/bin/policyd-hook"}, nil)
	m.must(err)
	const path = "../../../examples/harness-adapters/claude-code/settings.json"
	if m.text(path) != string(want) {
		t.Errorf("%s should be:\n%s", path, want)
	}
}
