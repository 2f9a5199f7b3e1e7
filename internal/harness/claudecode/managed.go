package claudecode

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/policyd/policyd/internal/harness"
)

// managedFile is a drop-in that is policyd's alone, so the administrator's own
// files are never edited. Of drop-ins, the last by name wins.
func (a *adapter) managedFile() string { return a.managed + "/managed-settings.d/90-policyd.json" }

// managedPrefix is a link to policyd-hook, which tells by this name that it is managed.
func (a *adapter) managedPrefix() string { return a.managed + "/" + Name + "-managed-shell" }

// leadsToBox reports whether a shell prefix is this site's or the administrator's.
func (a *adapter) leadsToBox(value string) bool {
	if value == a.managedPrefix() {
		_, err := os.Stat(value)
		return err == nil
	}
	return isOurPrefix(a.site, value)
}

// managedSite is the administrator's installation. Its Hook is empty if there is none.
func (a *adapter) managedSite() harness.Site {
	site := harness.Site{Managed: true}
	if found := policydHandlers(site, a.files.load(a.managedFile()), preToolUse); len(found) > 0 {
		site.Hook = found[0].command
	}
	return site
}

func (in installer) installManaged() (harness.Plan, error) {
	plan := harness.Plan{Harness: Name}
	content, err := withEntries(in.site, in.managedPrefix(), nil)
	if err != nil {
		return plan, err
	}
	old, err := readFile(in.managedFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return plan, err
	}
	if target, _ := os.Readlink(in.managedPrefix()); target != in.site.Hook {
		plan.Changes = append(plan.Changes, harness.Change{
			Path: in.managedPrefix(), Link: in.site.Hook, Public: true, Summary: "link to " + in.site.Hook + ", as the shell prefix",
		})
	}
	if !bytes.Equal(old, content) {
		plan.Changes = append(plan.Changes, harness.Change{
			Path: in.managedFile(), Content: content, Mode: 0o644, Public: true,
			Summary: fmt.Sprintf("for every user, run %s on %s; pin env.%s", in.site.Hook, strings.Join(hookedEvents, ", "), prefixVar),
		})
	}
	for _, p := range in.managedConflicts() {
		plan.Warnings = append(plan.Warnings, p.What+". "+p.Fix)
	}
	return plan, nil
}

func (in installer) uninstallManaged() harness.Plan {
	plan := harness.Plan{Harness: Name}
	for _, c := range []harness.Change{
		{Path: in.managedFile(), Remove: true, Summary: "remove policyd's hooks for every user"},
		{Path: in.managedPrefix(), Remove: true, Summary: "remove the shell prefix"},
	} {
		if _, err := os.Lstat(c.Path); !errors.Is(err, fs.ErrNotExist) {
			plan.Changes, plan.Warnings = append(plan.Changes, c), []string{restartWarning}
		}
	}
	return plan
}

// managedConflicts lists what the administrator's other files hold that defeats the drop-in.
func (in installer) managedConflicts() (problems []harness.Problem) {
	layers := in.managedLayers()
	for _, l := range layers {
		data, err := readFile(l.name)
		if err == nil {
			_, err = decode(data)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			problems = append(problems, problem("Correct the file.", "%s: %v", l.name, err))
		}
		value, set := at[object](l.content, "env")[prefixVar]
		// Drop-ins outrank managed-settings.json.
		if set && value != in.managedPrefix() && l.name > in.managedFile() && strings.Contains(l.name, ".d/") {
			problems = append(problems, problem("Remove it.", "%s sets env.%s over policyd's, so commands are refused", l.name, prefixVar))
		}
	}
	if file := switchedOn(layers, "disableAllHooks"); file != "" {
		problems = append(problems, hooksOff("disableAllHooks", file))
	}
	return problems
}
