package claudecode

import (
	"fmt"
	"os"

	"github.com/policyd/policyd/internal/harness"
)

// oldestVersion is the oldest CLI on which the hook was seen to fail closed.
const oldestVersion = "2.1.358"

const reinstall = "Run `policyd install claude-code`."

func problem(fix, format string, args ...any) harness.Problem {
	return harness.Problem{What: fmt.Sprintf(format, args...), Fix: fix}
}

func hooksOff(key, file string) harness.Problem {
	return problem("Remove it.", "%s is on in %s, so policyd's hook does not run and file tools are not judged", key, file)
}

func (in installer) Check() []harness.Problem {
	return append(in.setUpProblems(), harness.CheckVersion("claude", oldestVersion)...)
}

func (in installer) setUpProblems() []harness.Problem {
	in.site.Managed = false
	if site := in.managedSite(); site.Hook != "" {
		return append(in.managedProblems(site), in.sandboxProblems()...)
	}
	return append(in.userProblems(), in.conflicts()...)
}

func (in installer) userProblems() []harness.Problem {
	f, err := in.read()
	if err != nil {
		return []harness.Problem{problem("Correct the file.", "Claude Code ignores the settings, and any hook in them: %v", err)}
	}
	if key := rejectedKey(f.content); key != "" {
		return []harness.Problem{problem("Correct the value.", "%s: the value of %q is not valid, so Claude Code ignores the file", in.userFile(), key)}
	}
	if !isInstalled(in.site, f.content) {
		return []harness.Problem{problem(reinstall, "policyd's hook and shell prefix are not registered in %s as install writes them", in.userFile())}
	}
	if changes, err := in.shellChanges(); err != nil || len(changes) > 0 || !isProgram(in.site.Hook) {
		return []harness.Problem{problem(reinstall, "the shell prefix %s does not lead to a program at %s", prefix(in.site), in.site.Hook)}
	}
	return nil
}

func (in installer) managedProblems(site harness.Site) []harness.Problem {
	const fix = "As root, run `policyd install --managed claude-code`."
	problems := in.managedConflicts()
	if !hasEntries(site, in.managedPrefix(), in.files.load(in.managedFile())) {
		problems = append(problems, problem(fix, "%s is not as install writes it", in.managedFile()))
	}
	if !isProgram(site.Hook) || !sameFile(in.managedPrefix(), site.Hook) {
		problems = append(problems, problem(fix, "the shell prefix %s does not lead to a program at %s", in.managedPrefix(), site.Hook))
	} else if err := harness.CheckManagedPrograms(site.Hook); err != nil {
		problems = append(problems, problem(fix, "%v", err))
	}
	if len(policydHandlers(in.site, in.files.load(in.userFile()), preToolUse)) > 0 {
		twice := problem("Run `policyd uninstall claude-code`.", "the hook is in %s as well as in managed settings, so it runs twice", in.userFile())
		twice.Warning = true
		problems = append(problems, twice)
	}
	return problems
}

// conflicts lists the settings that defeat an installation in the user's file.
func (in installer) conflicts() []harness.Problem {
	problems, layers := in.sandboxProblems(), in.layers()
	if file := switchedOn(layers, "disableAllHooks"); file != "" {
		problems = append(problems, hooksOff("disableAllHooks", file))
	}
	if file := switchedOn(in.managedLayers(), "allowManagedHooksOnly"); file != "" {
		problems = append(problems, hooksOff("allowManagedHooksOnly", file))
	}
	for _, l := range layers {
		if value, set := at[object](l.content, "env")[prefixVar]; set && l.name != in.userFile() && !in.leadsToBox(at[string](value)) {
			problems = append(problems, problem("Remove it.", "%s sets env.%s, so commands are refused there", l.name, prefixVar))
		}
	}
	return problems
}

func (in installer) sandboxProblems() []harness.Problem {
	if file := switchedOn(in.layers(), "sandbox", "enabled"); file != "" {
		return []harness.Problem{problem("To run them, "+sandboxFix+".", "%s Commands are refused", sandboxConflict(file))}
	}
	return nil
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
