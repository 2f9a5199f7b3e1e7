package claudecode

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
)

// steeringVars match the variables that choose or inject code in the hook, or
// in the shell that the CLI starts before the prefix, or that switch hooks off.
var steeringVars = regexp.MustCompile(`^(LD_.*|DYLD_.*|BASH_FUNC_.*|BASH_ENV|ENV|ZDOTDIR|SHELLOPTS|BASHOPTS|PS4|` +
	`GCONV_PATH|PATH|SHELL|HOME|POLICYD_.*|CLAUDE_CONFIG_DIR|CLAUDE_ENV_FILE|CLAUDE_PROJECT_DIR|` +
	`CLAUDE_CODE_(SHELL|SIMPLE|SAFE_MODE|TMPDIR|EXECPATH|MANAGED_SETTINGS_PATH))$`)

func objection(rule, reason, instead string) *action.Result {
	return &action.Result{Verdict: action.Deny, Layer: action.LayerHardline, Rule: rule, Reason: reason, Instead: instead}
}

func (s session) objectToCall(act action.Action) *action.Result {
	switch {
	case act.Kind == action.KindCommand && prefixedTools[act.Tool]:
		return s.objectToCommand()
	case act.Kind == action.KindWrite:
		for _, effect := range act.Effects {
			if fault := s.editFault(act, effect.Path); fault != "" {
				return objection(RuleSettings, fmt.Sprintf("After this edit, %s %s.", effect.Path, fault),
					"Leave that as it is. If the change is needed, describe it to the user, who can make it.")
			}
		}
	}
	return nil
}

func (s session) objectToCommand() *action.Result {
	layers := s.layers()
	if value := s.from.Env[prefixVar]; !s.leadsToBox(value) {
		fix := "run `policyd install claude-code` and restart Claude Code"
		for _, l := range layers {
			if set, ok := at[object](l.content, "env")[prefixVar]; ok && set == value && l.name != s.userFile() {
				fix = fmt.Sprintf("remove env.%s from %s and restart Claude Code", prefixVar, l.name)
				break
			}
		}
		return objection(RulePrefixOff,
			fmt.Sprintf("%s is %.200q, not %q, so the command would run outside policyd's box.", prefixVar, value, prefix(s.site)),
			"No shell command can run until this is fixed. Ask the user to "+fix+".")
	}
	if file := switchedOn(layers, "sandbox", "enabled"); file != "" {
		return objection(RuleSandboxOn, sandboxConflict(file),
			"No shell command can run until this is fixed. Ask the user to "+sandboxFix+".")
	}
	return nil
}

const sandboxFix = "set sandbox.enabled to false there; policyd's box then confines commands"

func sandboxConflict(file string) string {
	return "Claude Code's built-in sandbox is on in " + file + ", and policyd's box cannot start inside it."
}

// objectToReload judges a settings file that has already changed on disk.
func (s session) objectToReload(path string) *action.Result {
	if !s.isSettings(path) {
		return nil
	}
	data, err := readFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return objection(RuleSettings, err.Error(), "Make the file readable.")
	}
	// The old file is gone, but its variables are in the hook's environment.
	env := object{}
	for name, value := range s.from.Env {
		env[name] = value
	}
	holder := samePlace(path, s.userFile()) && installedIn(s.site, s.config)
	fault := s.settingsFault(object{"env": env}, data, holder)
	if fault == "" {
		return nil
	}
	return objection(RuleSettings, fmt.Sprintf("%s now %s. This session keeps its earlier settings.", path, fault),
		"Undo the change. To remove policyd, the user runs `policyd uninstall claude-code`.")
}

func (s session) isSettings(path string) bool {
	if ok, _ := filepath.Match("settings*.json", strings.ToLower(filepath.Base(path))); ok &&
		strings.EqualFold(filepath.Base(filepath.Dir(path)), ".claude") {
		return true
	}
	return strings.HasPrefix(path, s.managed+"/") && strings.HasSuffix(path, ".json") || samePlace(path, s.stateFile()) ||
		slices.ContainsFunc(s.layers(), func(l layer) bool { return samePlace(path, l.name) })
}

// samePlace sees through links, also for a file that does not exist yet.
func samePlace(a, b string) bool {
	dirA, nameA := filepath.Split(a)
	dirB, nameB := filepath.Split(b)
	return a == b || sameFile(a, b) || strings.EqualFold(nameA, nameB) && sameFile(dirA, dirB)
}

// editFault says what would be wrong with a settings file after a file tool's call.
func (s session) editFault(act action.Action, path string) string {
	if !s.isSettings(path) {
		return ""
	}
	old, err := readFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "could not be checked: " + err.Error()
	}
	if err == nil && samePlace(path, s.managedFile()) {
		return "would differ from what `policyd install --managed` wrote"
	}
	edited, ok := applyEdit(act, string(old))
	if !ok {
		return "could not be checked, because the text to replace is not in it exactly as given"
	}
	before, _ := decode(old) // a broken file had no settings
	holder := guards(s.site, before, preToolUse)
	if fault := s.settingsFault(before, []byte(edited), holder); fault != "" || !holder {
		return fault
	}
	after, _ := decode([]byte(edited))
	if key := unvettedChange(before, after); key != "" {
		return fmt.Sprintf("would have a value for %q that policyd cannot check, and one bad value makes Claude Code drop the file with policyd's hook", key)
	}
	return ""
}

// settingsFault says how new settings would switch policyd off, or is empty.
// The holder is the file in which policyd is installed.
func (s session) settingsFault(before object, data []byte, holder bool) string {
	after, err := decode(data)
	if holder {
		if err != nil {
			return fmt.Sprintf("is not valid JSON (%v), which silently drops policyd's hook", err)
		}
		if key := rejectedKey(after); key != "" {
			return fmt.Sprintf("has an invalid value for %q, which silently drops policyd's hook", key)
		}
		for _, event := range hookedEvents {
			if !guards(s.site, after, event) {
				return "lacks policyd's " + event + " hook as installed"
			}
		}
	}
	env := at[object](after, "env")
	if value, set := env[prefixVar]; (set || holder) && !s.leadsToBox(at[string](value)) {
		return "takes " + prefixVar + " away from policyd, so commands would not be boxed"
	}
	for _, keys := range [][]string{{"disableAllHooks"}, {"allowManagedHooksOnly"}, {"sandbox", "enabled"}} {
		if at[bool](after, keys...) && !at[bool](before, keys...) {
			return "turns on " + strings.Join(keys, ".") + ", under which policyd cannot work"
		}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if steeringVars.MatchString(name) && fmt.Sprint(env[name]) != fmt.Sprint(at[any](before, "env", name)) {
			return "sets env." + name + ", which takes effect outside the box, ahead of policyd"
		}
	}
	return ""
}

// applyEdit works out a file's text after a Write, Edit or MultiEdit. The CLI
// also matches loosely (curly quotes, line ends); such an edit is not predicted.
func applyEdit(act action.Action, text string) (string, bool) {
	if act.Tool == "Write" {
		content, ok := act.Args["content"].(string)
		return content, ok
	}
	edits := []any{act.Args}
	if act.Tool == "MultiEdit" {
		edits = at[[]any](act.Args, "edits")
	}
	text = strings.ReplaceAll(text, "\r\n", "\n")
	for _, edit := range edits {
		old, replacement := at[string](edit, "old_string"), at[string](edit, "new_string")
		switch {
		case !is[string](at[any](edit, "new_string")) || !strings.Contains(text, old):
			return "", false
		case old == "":
			text = replacement
		case at[bool](edit, "replace_all"):
			if strings.Count(text, old)*len(replacement) > maxFileBytes {
				return "", false
			}
			text = strings.ReplaceAll(text, old, replacement)
		default:
			text = strings.Replace(text, old, replacement, 1)
		}
	}
	return text, len(edits) > 0
}

// openSettings are the settings whose every value settingChecks can vouch for.
// The others have members or spellings that only the CLI knows.
var openSettings = []string{
	"alwaysThinkingEnabled", "cleanupPeriodDays", "disabledMcpjsonServers", "enableAllProjectMcpServers",
	"enabledMcpjsonServers", "enabledPlugins", "env", "includeCoAuthoredBy", "language", "model", "outputStyle",
	"respectGitignore", "spinnerTipsEnabled", "attribution.commit", "attribution.pr", "sandbox.enabled",
	"permissions.allow", "permissions.ask", "permissions.deny", "permissions.additionalDirectories",
	"statusLine.type", "statusLine.command", "statusLine.padding",
}

// unvettedChange names a new value that the CLI might reject, or is empty.
func unvettedChange(before, after object) string {
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if slices.Contains(openSettings, key) || reflect.DeepEqual(before[key], after[key]) && after[key] != nil {
			continue
		}
		members, ok := after[key].(object)
		if !ok || settingChecks[key] == nil {
			return key
		}
		for _, member := range slices.Sorted(maps.Keys(members)) {
			old, had := at[object](before, key)[member]
			if name := key + "." + member; !slices.Contains(openSettings, name) && (!had || !reflect.DeepEqual(old, members[member])) {
				return name
			}
		}
	}
	return ""
}
