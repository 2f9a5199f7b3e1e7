package claudecode

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/harness"
)

const restartWarning = "Restart any running Claude Code session: it may still use policyd's shell prefix."

type installer struct {
	session
}

// NewInstaller returns the installer for the user's or the managed settings.
// Of the caller it uses the environment, for CLAUDE_CONFIG_DIR, and the
// directory, to warn of that project's settings.
func NewInstaller(site harness.Site, from harness.Caller) harness.Installer {
	s := (&adapter{site: site, managed: managedDir}).session(from, from.Cwd)
	if dir := from.Env[configVar]; dir != "" {
		s.config = filepath.Clean(absolute(dir, from.Cwd, site.UserHome))
	}
	s.starters = nil
	return installer{s}
}

// receipt lets uninstall put the settings back as they were.
type receipt struct {
	Settings string `json:"settings"`
	// Original is the file without policyd, or nil if there was none.
	Original []byte `json:"original"`
	// Written is the digest of the file as install left it.
	Written string `json:"written"`
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// settingsFile is the user's settings as found.
type settingsFile struct {
	change  harness.Change // aimed at the file behind any symlink, and ready for new content
	content object
	// original is the file with policyd taken out, or nil if there would be no file.
	original []byte
}

func (installer) Name() string { return Name }

func (in installer) Found() bool {
	_, notOnPath := exec.LookPath("claude")
	_, noConfig := os.Stat(in.config)
	return notOnPath == nil || noConfig == nil
}

func (in installer) read() (settingsFile, error) {
	path := behindLinks(in.userFile())
	f := settingsFile{change: harness.Change{Path: path, Mode: 0o600, Shared: true}}
	data, err := readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	} else if err != nil {
		return f, err
	}
	if info, err := os.Stat(path); err == nil {
		f.change.Mode = info.Mode().Perm()
	}
	f.change.Was = data
	if f.content, err = decode(data); err != nil {
		return f, fmt.Errorf("%s: %w; the file was left untouched (it must be plain JSON in UTF-8, without comments or trailing commas)", path, err)
	}
	var r receipt
	if text, err := readFile(receiptPath(in.site, in.config)); err == nil && json.Unmarshal(text, &r) == nil && r.Written == digest(data) {
		f.original = r.Original
		return f, nil
	}
	f.original, err = withoutPolicyd(in.site, data, userPrefix(r.Original))
	return f, err
}

func userPrefix(original []byte) string {
	settings, _ := decode(original) // it was valid when it was saved
	return at[string](settings, "env", prefixVar)
}

// behindLinks follows symlinks, even to a file that is yet to be made.
func behindLinks(path string) string {
	for range 40 {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil && !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		path = target
	}
	return path
}

func (in installer) Install() (harness.Plan, error) {
	plan := harness.Plan{Harness: Name}
	switch {
	case !isProgram(in.site.Hook):
		return plan, fmt.Errorf("there is no program at %s; install policyd-hook beside policyd", in.site.Hook)
	case in.site.Managed:
		return in.installManaged()
	case in.managedSite().Hook != "":
		plan.Warnings = []string{"The administrator has installed policyd for every user, in " + in.managedFile() + ". A second hook is not needed."}
		return plan, nil
	}
	f, err := in.read()
	if err != nil {
		return plan, err
	}
	if key := rejectedKey(f.content); key != "" {
		return plan, fmt.Errorf("%s: the value of %q is not valid, so Claude Code would ignore the file and policyd's hook in it; "+
			"the file was left untouched", f.change.Path, key)
	}
	if plan.Changes, err = in.shellChanges(); err != nil {
		return plan, err
	}
	f.change.Content = f.change.Was
	if !isInstalled(in.site, f.content) {
		if f.change.Content, err = withPolicyd(in.site, f.original); err != nil {
			return plan, fmt.Errorf("%s: %w; the file was left untouched", f.change.Path, err)
		}
	}
	// The settings come last: they refer to the rest, and a running CLI loads them at once.
	changed := !bytes.Equal(f.change.Content, f.change.Was)
	if changed || !installedIn(in.site, in.config) {
		text, err := json.Marshal(receipt{in.userFile(), f.original, digest(f.change.Content)})
		if err != nil {
			return plan, err
		}
		plan.Changes = append(plan.Changes, harness.Change{
			Path: receiptPath(in.site, in.config), Content: text, Mode: 0o600,
			Summary: "keep a copy of the settings, for uninstall",
		})
	}
	if changed {
		f.change.Summary = fmt.Sprintf("run %s on %s; set env.%s to %s",
			in.site.Hook, strings.Join(hookedEvents, ", "), prefixVar, prefix(in.site))
		plan.Changes = append(plan.Changes, f.change)
	}
	plan.Warnings = in.warnings(f)
	return plan, nil
}

// shellChanges makes what the prefix names: a link to the client, or scripts
// where the CLI would split the path (see prefix).
func (in installer) shellChanges() ([]harness.Change, error) {
	path := in.site.Home + shellName
	if prefix(in.site) == path {
		if target, _ := os.Readlink(path); target == in.site.Hook {
			return nil, nil
		}
		return []harness.Change{{Path: path, Link: in.site.Hook, Summary: "link to " + in.site.Hook + ", as the shell prefix"}}, nil
	}
	hook, hookErr := syntax.Quote(in.site.Hook, syntax.LangPOSIX)
	home, homeErr := syntax.Quote(in.site.Home, syntax.LangPOSIX)
	if err := cmp.Or(hookErr, homeErr); err != nil {
		return nil, fmt.Errorf("%q cannot be named in a script; choose another home with --home: %w", in.site.Home, err)
	}
	script := fmt.Appendf(nil, "#!/bin/sh\n[ $# -lt 2 ] || shift\nexec %s %s --home %s --shell \"$1\"\n", hook, Name, home)
	var changes []harness.Change
	for _, path := range []string{path, path + splitFlag} {
		if old, _ := readFile(path); !bytes.Equal(old, script) {
			changes = append(changes, harness.Change{
				Path: path, Content: script, Mode: 0o700, Summary: "start " + in.site.Hook + ", as the shell prefix",
			})
		}
	}
	return changes, nil
}

func (in installer) warnings(f settingsFile) []string {
	var warnings []string
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if old := userPrefix(f.original); old != "" {
		warn("Your own %s, %q, is not used while policyd is installed. Uninstalling puts it back.", prefixVar, old)
	}
	if _, ours := prefixHome(in.from.Env[prefixVar]); !ours && in.from.Env[prefixVar] != "" {
		warn("%s is %q in your environment. policyd's prefix takes its place.", prefixVar, in.from.Env[prefixVar])
	}
	for _, p := range in.conflicts() {
		warn("%s. %s", p.What, p.Fix)
	}
	return warnings
}

func (in installer) Uninstall() (harness.Plan, error) {
	if in.site.Managed {
		return in.uninstallManaged(), nil
	}
	plan := harness.Plan{Harness: Name}
	if in.managedSite().Hook != "" {
		plan.Warnings = []string{"The managed hook in " + in.managedFile() + " stays. Root removes it with `policyd uninstall --managed`."}
	}
	f, err := in.read()
	if err != nil {
		return plan, err
	}
	remove := func(path, summary string) {
		if _, err := os.Lstat(path); err == nil {
			plan.Changes = append(plan.Changes, harness.Change{Path: path, Remove: true, Summary: summary})
		}
	}
	if !bytes.Equal(f.original, f.change.Was) {
		f.change.Content, f.change.Summary = f.original, "take out policyd's hooks and shell prefix"
		if f.change.Remove = f.original == nil; f.change.Remove {
			f.change.Summary = "remove the file, which install made"
		}
		plan.Changes = append(plan.Changes, f.change)
		plan.Warnings = append(plan.Warnings, restartWarning)
	}
	own := receiptPath(in.site, in.config)
	remove(own, "remove the copy of the settings")
	receipts, _ := os.ReadDir(filepath.Dir(own)) // absent if nothing is installed
	if !slices.ContainsFunc(receipts, func(e fs.DirEntry) bool {
		return strings.HasPrefix(e.Name(), Name+"-") && e.Name() != filepath.Base(own)
	}) {
		remove(in.site.Home+shellName, "remove the shell prefix")
		remove(in.site.Home+shellName+splitFlag, "remove the shell prefix")
	}
	return plan, nil
}
