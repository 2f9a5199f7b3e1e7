package main

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/policyd/policyd/internal/plain"
	"github.com/policyd/policyd/internal/wire"
)

func runCommand(a *app) *cobra.Command {
	req := wire.Request{Op: wire.OpRun}
	var explain bool
	cmd := &cobra.Command{
		Use:   "run [flags] -- PROGRAM [ARG...]",
		Short: "Decide a command, then run it in the box",
		Long: `Decide a command, then run it in the box.
Exit status: the command's own, or 126 if it was not run.

With --explain, print the verdict and the box, and run, record and charge nothing.
Exit status: 0 allow, 2 deny, 3 ask.`,
		Example: "  policyd run -- go test ./...\n  policyd run --session dev -- sh -c 'npm start &'",
		RunE: func(cmd *cobra.Command, args []string) error {
			if req.Argv = args; explain && len(args) == 0 {
				req.Argv = []string{"true"}
			}
			if explain && a.json {
				req.Op = wire.OpExplainJSON
			} else if explain {
				req.Op = wire.OpExplain
			}
			exit, err := a.run(req)
			if err != nil {
				fmt.Fprintln(cmd.ErrOrStderr(), "policyd did not run this command:", plain.Lines(err.Error()))
				exit = wire.ExitNotRun
			}
			return exitStatus(exit)
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&req.Session, "session", "", "share one box, budget and workspace with the other commands of session `ID`")
	cmd.Flags().BoolVar(&req.Outside, "outside", false, "ask to run outside the box")
	cmd.Flags().BoolVar(&explain, "explain", false, "print its mounts, hosts and credentials in place of running it")
	return cmd
}

func (a *app) run(req wire.Request) (int, error) {
	if len(req.Argv) == 0 {
		return 0, errors.New("name a program, as in `policyd run -- ls -l`")
	}
	if slices.ContainsFunc(req.Argv, func(arg string) bool { return !utf8.ValidString(arg) }) {
		return 0, errors.New("an argument is not UTF-8 text")
	}
	dir, err := a.home()
	if err != nil {
		return 0, err
	}
	return wire.Client{Home: dir}.Do(req)
}
