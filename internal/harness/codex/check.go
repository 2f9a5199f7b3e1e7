package codex

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/policyd/policyd/internal/harness"
)

const (
	oldestVersion = "0.177.3"
	reinstall     = "run `policyd install codex`"
)

// Check implements harness.Installer. Trust and switches are as Codex itself reports them.
func (in installer) Check() []harness.Problem {
	problems := harness.CheckVersion("codex", oldestVersion)
	report := func(fix, format string, args ...any) {
		problems = append(problems, harness.Problem{What: fmt.Sprintf(format, args...), Fix: fix})
	}
	if in.site.Managed = true; !in.registered() {
		if in.site.Managed = false; !in.registered() {
			report(reinstall, "policyd's hooks are missing from %s, or changed", in.path(hooksFile))
			return problems
		}
	}
	if (&adapter{site: in.site, managed: in.managed}).wrapperInForce(in.config) == nil {
		report(reinstall, "%s is missing or changed, so commands are refused", in.path(rulesFile))
	}
	if _, err := loadRules(in.managed, in.config, in.cwd); err != nil {
		report("edit that file", "%v", err)
	}
	requirements := filepath.Join(in.managed, requirementsFile)
	text, _ := readFile(requirements)
	if pinned, _ := withPins(text); in.site.Managed && !bytes.Equal(pinned, text) {
		report("run `policyd install --managed codex` as root", "%s lacks policyd's pins, so a user can switch the hook off", requirements)
	}
	if _, err := exec.LookPath("codex"); err != nil {
		return problems
	}
	var listed []gjson.Result
	err := os.MkdirAll(in.config, 0o700) // Codex refuses a CODEX_HOME that is missing
	if err == nil {
		err = withAppServer(in.config, in.cwd, func(s *appServer) (err error) {
			listed, err = s.hooks(in.cwd)
			return err
		})
	}
	if err != nil {
		report("correct Codex's settings", "Codex cannot list its hooks: %v", err)
		return problems
	}
	config := filepath.Join(in.config, configFile)
	for _, h := range hooked {
		switch hook := in.listedAs(listed, h.event); {
		case !hook.Exists():
			report("remove features.hooks = false from "+config+" and the project's .codex/config.toml, or allow_managed_hooks_only from "+requirements,
				"Codex does not load policyd's %s hook: it is switched off", h.event)
		case !hook.Get("enabled").Bool():
			report(reinstall, "policyd's %s hook is switched off in %s", h.event, config)
		case hook.Get("trustStatus").Str != "trusted" && !hook.Get("isManaged").Bool():
			report(reinstall, "policyd's %s hook is not trusted in %s, so Codex skips it", h.event, config)
		default:
			continue
		}
		break
	}
	return problems
}

func (in installer) registered() bool {
	text, _ := readFile(in.path(hooksFile))
	wanted, err := withHooks(text, in.site)
	return err == nil && bytes.Equal(text, wanted)
}

func (in installer) listedAs(listed []gjson.Result, event string) gjson.Result {
	for _, hook := range listed {
		if strings.EqualFold(hook.Get("eventName").Str, event) && hook.Get("command").Str == shellWords(hookWords(in.site)) {
			return hook
		}
	}
	return gjson.Result{}
}
