package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/policyd/policyd/internal/harness"
	"github.com/policyd/policyd/internal/harness/claudecode"
	"github.com/policyd/policyd/internal/harness/codex"
	"github.com/policyd/policyd/internal/harness/pi"
	"github.com/policyd/policyd/internal/plain"
	"github.com/policyd/policyd/internal/wire"
)

var installers = []func(harness.Site, harness.Caller) harness.Installer{claudecode.NewInstaller, codex.NewInstaller, pi.NewInstaller}

func installCommand(a *app) *cobra.Command {
	return planCommand(a, "install", "Hook the named harnesses, or all that are found", harness.Installer.Install)
}

func uninstallCommand(a *app) *cobra.Command {
	return planCommand(a, "uninstall", "Take policyd out of the named harnesses, or all that are found", harness.Installer.Uninstall)
}

func planCommand(a *app, verb, short string, planFor func(harness.Installer) (harness.Plan, error)) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " [claude-code] [codex] [pi]", Short: short}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask before changing files")
	managed := cmd.Flags().Bool("managed", false, "change the administrator's files, for every user (needs root)")
	var presets []string
	if verb == "install" {
		cmd.Flags().StringSliceVar(&presets, "preset", nil, "also add the preset `NAME` (gh) to config.yaml")
		cmd.MarkFlagsMutuallyExclusive("managed", "preset")
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		site, err := a.site()
		if err != nil {
			return err
		}
		site.Managed = *managed
		chosen, err := chooseInstallers(site, names)
		if err == nil && verb == "install" && site.Managed {
			err = harness.CheckManagedPrograms(site.Hook)
		}
		if err != nil {
			return err
		}
		// A managed install leaves the administrator's own home alone.
		forUser := verb == "install" && !site.Managed
		ask := !*yes && term.IsTerminal(int(os.Stdin.Fd()))
		text := a.out
		if a.json {
			if text = io.Discard; ask {
				text = cmd.ErrOrStderr()
			}
		}
		if len(chosen) == 0 {
			fmt.Fprintf(text, "No harness was found. To name one: policyd %s claude-code\n", verb)
		}
		done, answers := []harness.Plan{}, bufio.NewReader(os.Stdin)
		var failed error
		for _, installer := range chosen {
			plan, err := planFor(installer)
			if len(names) == 0 && errors.Is(err, harness.ErrNoManaged) {
				plan, err = harness.Plan{Harness: installer.Name(), Warnings: []string{err.Error()}}, nil
			}
			if err == nil {
				showPlan(text, plan)
				if ask && len(plan.Changes) > 0 && !confirmPlan(text, answers) {
					err = errors.New("nothing was changed")
				} else if !ask && !*yes && plan.Consent != "" {
					err = fmt.Errorf("nothing was changed: %s needs your consent; run this in a terminal, or pass --yes", plan.Consent)
				} else {
					err = plan.Apply()
				}
				if err == nil && forUser {
					err = a.saveEnviron()
				}
			}
			if site.Managed && errors.Is(err, fs.ErrPermission) {
				err = fmt.Errorf("%w; run this as root", err)
			}
			if err != nil {
				failed = errors.Join(failed, fmt.Errorf("%s: %w", installer.Name(), err))
				continue
			}
			if len(plan.Changes) > 0 {
				fmt.Fprintf(text, "%s: %sed.\n", plan.Harness, verb)
			}
			// Scripts get lists, never null.
			plan.Changes, plan.Warnings = append([]harness.Change{}, plan.Changes...), append([]string{}, plan.Warnings...)
			done = append(done, plan)
		}
		if forUser && failed == nil {
			if !ask {
				answers = nil
			}
			failed = a.offerPresets(text, presets, answers)
		}
		if a.json {
			return errors.Join(failed, a.printJSON(map[string]any{"harnesses": done}))
		}
		return failed
	}
	return cmd
}

func (a *app) saveEnviron() error {
	dir, err := a.home()
	if err != nil {
		return err
	}
	return wire.Client{Home: dir}.SaveEnviron()
}

func chooseInstallers(site harness.Site, names []string) ([]harness.Installer, error) {
	cwd, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	from := harness.Caller{Env: map[string]string{}, Cwd: cwd}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		from.Env[name] = value
	}
	var chosen []harness.Installer
	var known []string
	for _, newInstaller := range installers {
		installer := newInstaller(site, from)
		known = append(known, installer.Name())
		if slices.Contains(names, installer.Name()) || len(names) == 0 && installer.Found() {
			chosen = append(chosen, installer)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("unknown harness %q; policyd knows %s", name, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}

func showPlan(w io.Writer, plan harness.Plan) {
	if len(plan.Changes) == 0 {
		fmt.Fprintf(w, "%s: nothing to change.\n", plan.Harness)
	} else {
		fmt.Fprintf(w, "%s:\n", plan.Harness)
	}
	for _, c := range plan.Changes {
		fmt.Fprintf(w, "  %s\n    %s\n", plain.Line(c.Path), plain.Line(c.Summary))
	}
	for _, warning := range plan.Warnings {
		fmt.Fprintf(w, "  Warning: %s\n", plain.Lines(warning))
	}
}

func confirmPlan(w io.Writer, answers *bufio.Reader) bool {
	fmt.Fprint(w, "Make these changes? [y/N] ")
	line, _ := answers.ReadString('\n') // the end of input is a no
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(line)))
}
