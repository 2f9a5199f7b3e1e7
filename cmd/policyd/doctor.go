package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/policyd/policyd/internal/doctor"
	"github.com/policyd/policyd/internal/home"
	"github.com/policyd/policyd/internal/zone"
)

func doctorCommand(a *app) *cobra.Command {
	var probe bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Test a real box and each harness's hook, and name the fix for what fails",
		Long: `Test a real box and each harness's hook, and name the fix for what fails.
Exit status: 0, or 1 if a check failed.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if probe {
				return doctor.Probe(cmd.InOrStdin(), a.out)
			}
			site, err := a.site()
			if err != nil {
				return err
			}
			found, err := chooseInstallers(site, nil)
			if err != nil {
				return err
			}
			var harnesses []doctor.Harness
			for _, installer := range found {
				harnesses = append(harnesses, installer)
			}
			// An interrupted doctor still removes its canaries.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			report := doctor.Examine(ctx, doctor.Machine{
				UserHome: zone.Resolve(site.UserHome), Home: home.Dir(site.Home), System: os.DirFS("/"), Status: a.daemonStatus, Box: a.probeInBox,
				Harnesses: harnesses,
			})
			if a.json {
				err = a.printJSON(report)
			} else {
				err = report.Write(a.out)
			}
			if err == nil && !report.OK {
				return exitStatus(1)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&probe, "probe", false, "be the half that runs inside the box")
	_ = cmd.Flags().MarkHidden("probe")
	return cmd
}

// probeInBox takes the way that any command takes: policy, the log, then a box.
func (a *app) probeInBox(ctx context.Context, dir string, env []string, input []byte) ([]byte, error) {
	self, selfErr := os.Executable()
	policydHome, homeErr := a.home()
	if err := errors.Join(selfErr, homeErr); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self, "--home", string(policydHome), "run", "--", self, "doctor", "--probe")
	cmd.Dir, cmd.Stdin = dir, bytes.NewReader(input)
	cmd.Env = append(cmd.Environ(), env...)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = errors.New(strings.TrimPrefix(strings.TrimSpace(string(exit.Stderr)), "policyd did not run this command: "))
	}
	return out, err
}
