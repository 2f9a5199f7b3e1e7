package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/policyd/policyd/internal/config"
	"github.com/policyd/policyd/internal/harness"
)

const ghOffer = "The gh preset lets boxed commands use GitHub's API as you, with all your token's rights, without seeing the token."

// offerPresets adds the named presets to the user's config. With none named it
// offers gh's, if gh is installed: by asking if there are answers, else as a hint.
func (a *app) offerPresets(w io.Writer, named []string, answers *bufio.Reader) error {
	for _, name := range named {
		plan, err := a.presetPlan(name)
		if err != nil {
			return err
		}
		showPlan(w, plan)
		if err := plan.Apply(); err != nil {
			return err
		}
	}
	if _, err := exec.LookPath("gh"); err != nil || len(named) > 0 {
		return nil
	}
	// A config that cannot take the preset is no reason to fail an install that did not ask for it.
	plan, _ := a.presetPlan("gh")
	if len(plan.Changes) == 0 {
		return nil
	}
	fmt.Fprintln(w, ghOffer)
	if answers != nil {
		if showPlan(w, plan); confirmPlan(w, answers) {
			return plan.Apply()
		}
	}
	fmt.Fprintln(w, "To add it: policyd install --preset gh")
	return nil
}

func (a *app) presetPlan(preset string) (harness.Plan, error) {
	plan := harness.Plan{Harness: "preset " + preset}
	dir, err := a.home()
	if err != nil {
		return plan, err
	}
	path, mode := filepath.Join(string(dir), "config.yaml"), fs.FileMode(0o600)
	for _, name := range []string{"config.yml", "config.yaml"} {
		// A link into a dotfiles repository stays a link.
		target, _ := filepath.EvalSymlinks(filepath.Join(string(dir), name))
		if info, err := os.Stat(target); err == nil {
			path, mode = target, info.Mode().Perm()
		}
	}
	was, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return plan, err
	}
	text, err := config.WithPreset(path, string(was), preset)
	if err != nil || text == string(was) {
		return plan, err
	}
	plan.Changes = []harness.Change{{Path: path, Summary: "add presets: [" + preset + "]", Content: []byte(text), Mode: mode, Shared: true, Was: was}}
	return plan, dir.Make()
}
