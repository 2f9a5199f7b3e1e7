package codex

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/policyd/policyd/internal/harness"
	"github.com/policyd/policyd/internal/zone"
)

const modeWarning = "policyd keeps the box within Codex's sandbox mode, which it reads from the session's record. " +
	"`codex exec --ephemeral` keeps no record, so there the mode cannot be learned and commands get policyd's ordinary box."

type installer struct {
	site                 harness.Site
	config, managed, cwd string
}

// NewInstaller returns the installer. Of the caller it uses CODEX_HOME, and the
// directory, to check that project's settings.
func NewInstaller(site harness.Site, from harness.Caller) harness.Installer {
	return installer{site, configDir(site, from), managedDir, from.Cwd}
}

func (installer) Name() string { return Name }

// Found asks for the program, since only Codex itself can trust a hook.
func (in installer) Found() bool {
	_, err := exec.LookPath("codex")
	text, _ := readFile(in.path(rulesFile))
	return err == nil || text != nil
}

func (in installer) path(name string) string {
	if in.site.Managed {
		return filepath.Join(in.managed, name)
	}
	return filepath.Join(in.config, name)
}

// draft is a plan being worked out. Its first fault sticks.
type draft struct {
	installer
	plan harness.Plan
	err  error
}

// edit plans a file's new content, or its removal for nil, and returns the old and the new.
func (d *draft) edit(path, summary string, change func([]byte) ([]byte, error)) (was, now []byte) {
	if d.err != nil {
		return nil, nil
	}
	c := harness.Change{Path: zone.Resolve(path), Summary: summary, Mode: 0o600, Shared: true, Public: d.site.Managed}
	if info, err := os.Stat(path); err == nil {
		c.Mode = info.Mode().Perm()
	} else if d.site.Managed {
		c.Mode = 0o644
	}
	if c.Was, d.err = readFile(path); d.err != nil {
		return nil, nil
	}
	if c.Content, d.err = change(c.Was); d.err != nil {
		d.err = fmt.Errorf("%w; %s was left untouched", d.err, path)
	} else if c.Remove = c.Content == nil; !bytes.Equal(c.Content, c.Was) {
		d.plan.Changes = append(d.plan.Changes, c)
	}
	return c.Was, c.Content
}

func fixed(content []byte) func([]byte) ([]byte, error) {
	return func([]byte) ([]byte, error) { return content, nil }
}

// receipt lets uninstall put back, byte for byte, each file that nobody has edited since.
type receipt map[string]kept

type kept struct {
	Original []byte `json:"original"`
	Written  string `json:"written"` // the digest of what install left
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (in installer) receiptPath() string {
	return filepath.Join(in.site.Home, "state", "install", Name+"-"+digest([]byte(in.config))[:12]+".json")
}

func (in installer) receipt() receipt {
	r := receipt{}
	if text, _ := readFile(in.receiptPath()); !in.site.Managed && json.Unmarshal(text, &r) == nil && r != nil {
		return r
	}
	return receipt{}
}

func (r receipt) note(name string, was, now []byte) {
	if old, ok := r[name]; !ok {
		r[name] = kept{was, digest(now)}
	} else if old.Written == digest(was) {
		r[name] = kept{old.Original, digest(now)}
	}
}

// undo restores a file, or if it has been edited takes policyd out of it.
func (r receipt) undo(name string, takeOut func([]byte) ([]byte, error)) func([]byte) ([]byte, error) {
	return func(text []byte) ([]byte, error) {
		if r[name].Written == digest(text) {
			return r[name].Original, nil
		}
		return takeOut(text)
	}
}

func (in installer) Install() (harness.Plan, error) {
	d := &draft{installer: in, plan: harness.Plan{Harness: Name, Warnings: []string{modeWarning}}}
	if _, err := exec.LookPath(in.site.Hook); err != nil {
		return d.plan, fmt.Errorf("there is no program at %s; install policyd-hook beside policyd", in.site.Hook)
	}
	d.edit(in.path(rulesFile), "let policyd's wrapper leave Codex's sandbox for the box", fixed(wrapperRule(in.site)))
	oldHooks, hooks := d.edit(in.path(hooksFile), "run "+in.site.Hook+" on each prompt and tool call, and as a session starts and ends",
		func(text []byte) ([]byte, error) { return withHooks(text, in.site) })
	if in.site.Managed {
		d.edit(in.path(requirementsFile), "pin hooks on and terminals off, and allow only managed hooks", withPins)
		d.plan.Warnings = append(d.plan.Warnings, "allow_managed_hooks_only stops users' and projects' own Codex hooks.")
		return d.plan, d.err
	}
	before := len(d.plan.Changes)
	oldConfig, config := d.edit(in.path(configFile), "trust those hooks, which Codex would otherwise skip",
		func(text []byte) ([]byte, error) { return in.setTrust(text, hooks, true) })
	if len(d.plan.Changes) > before {
		d.plan.Consent = "trusting the hook in Codex"
	}
	if len(d.plan.Changes) > 0 {
		r := in.receipt()
		if bare, _ := withoutHooks(oldHooks); len(r) > 0 || bytes.Equal(bare, oldHooks) { // else these are no originals
			r.note(hooksFile, oldHooks, hooks)
			r.note(configFile, oldConfig, config)
			d.edit(in.receiptPath(), "keep a copy of the settings, for uninstall", func([]byte) ([]byte, error) { return json.Marshal(r) })
		}
		d.plan.Warnings = append(d.plan.Warnings, "Restart Codex: a running session keeps the hooks that it began with.")
	}
	if _, err := loadRules(in.managed, in.config, in.cwd); err != nil {
		d.plan.Warnings = append(d.plan.Warnings, err.Error()+". Commands are refused until then.")
	}
	return d.plan, d.err
}

func (in installer) Uninstall() (harness.Plan, error) {
	d, r := &draft{installer: in, plan: harness.Plan{Harness: Name}}, in.receipt()
	hooks, rest := d.edit(in.path(hooksFile), "take out policyd's hooks", r.undo(hooksFile, withoutHooks))
	hookedIn := len(d.plan.Changes) > 0
	d.edit(in.path(rulesFile), "remove the rule for policyd's wrapper", fixed(nil))
	if in.site.Managed {
		d.edit(in.path(requirementsFile), "take out policyd's pins", func(text []byte) ([]byte, error) { return withoutPins(text), nil })
		return d.plan, d.err
	}
	d.edit(in.path(configFile), "forget the trust in those hooks", r.undo(configFile, func(text []byte) ([]byte, error) {
		if _, err := exec.LookPath("codex"); err != nil || !hookedIn || text == nil {
			return text, nil //nolint:nilerr // Trust in a hook that is gone does nothing.
		}
		return in.setTrust(text, hooks, false)
	}))
	d.edit(in.receiptPath(), "remove the copy of the settings", fixed(nil))
	if hookedIn && rest != nil && r[hooksFile].Written != digest(hooks) {
		d.plan.Warnings = append(d.plan.Warnings, "Codex trusts a hook by its position, so review with /hooks any that you added after policyd's.")
	}
	return d.plan, d.err
}
