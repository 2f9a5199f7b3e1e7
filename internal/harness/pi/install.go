package pi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	extension "github.com/policyd/policyd/examples/harness-adapters/pi"
	"github.com/policyd/policyd/internal/harness"
)

const (
	agentDirVar = "PI_CODING_AGENT_DIR"
	fileName    = "policyd.ts"
	// signature opens every version of the extension.
	signature = "policyd's extension for pi."
)

var errManaged = fmt.Errorf("%w, so nothing can pin policyd into it; "+
	"each user must run `policyd install pi`, and can undo that", harness.ErrNoManaged)

type installer struct {
	site harness.Site
	cwd  string
	dir  string // pi's agent directory
}

// NewInstaller returns the installer for the pi that from's environment would start.
func NewInstaller(site harness.Site, from harness.Caller) harness.Installer {
	in := installer{site, from.Cwd, defaultAgentDir(site)}
	if moved := from.Env[agentDirVar]; moved != "" {
		if in.dir = in.expand(moved); !filepath.IsAbs(in.dir) {
			in.dir = filepath.Join(from.Cwd, in.dir)
		}
	}
	return in
}

func defaultAgentDir(site harness.Site) string { return filepath.Join(site.UserHome, ".pi", "agent") }

func (in installer) expand(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = in.site.UserHome + path[1:]
	}
	return filepath.Clean(path)
}

func (in installer) extensions() string { return filepath.Join(in.dir, "extensions") }

func (in installer) path() string { return filepath.Join(in.extensions(), fileName) }

// source is the extension as this site needs it. A JSON string is also a TypeScript one.
func (in installer) source() string {
	hook, _ := json.Marshal(in.site.Hook) // strings always encode
	home, _ := json.Marshal(in.site.Home)
	return strings.NewReplacer(`"{{hook}}"`, string(hook), `"{{home}}"`, string(home)).Replace(extension.Source)
}

// installed returns the extension as it is on disk, and whether there is one.
func (in installer) installed() (text string, found bool, err error) {
	data, err := os.ReadFile(in.path())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", false, nil
	case err == nil && len(data) > 0 && !strings.Contains(string(data), signature):
		err = fmt.Errorf("%s is not policyd's extension, so it was left alone; rename it", in.path())
	}
	return string(data), err == nil, err
}

func (installer) Name() string { return Name }

func (in installer) Found() bool {
	_, err := exec.LookPath(Name)
	return err == nil || exists(in.dir)
}

func (in installer) Install() (harness.Plan, error) {
	plan := harness.Plan{Harness: Name}
	if in.site.Managed {
		return plan, errManaged
	}
	text, _, err := in.installed()
	if err != nil {
		return plan, err
	}
	if text != in.source() {
		plan.Changes = []harness.Change{{
			Path: in.path(), Summary: "write the extension that puts each tool call to policyd and runs bash in the box",
			Content: []byte(in.source()), Mode: 0o644,
		}}
	}
	for _, p := range in.obstacles() {
		plan.Warnings = append(plan.Warnings, p.What+"; "+p.Fix)
	}
	return plan, nil
}

func (in installer) Uninstall() (harness.Plan, error) {
	plan := harness.Plan{Harness: Name}
	if in.site.Managed {
		return plan, nil
	}
	_, found, err := in.installed()
	if found {
		plan.Changes = []harness.Change{{Path: in.path(), Summary: "remove the extension", Remove: true}}
	}
	return plan, err
}
