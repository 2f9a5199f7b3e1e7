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
	cmd := &cobra.Command{
		Use:   "run [flags] -- PROGRAM [ARG...]",
		Short: "Decide a command, then run it in the box",
		Long: `Decide a command, then run it in the box.
Exit status: the command's own, or 126 if it was not run.`,
		Example: "  policyd run -- go test ./...\n  policyd run --session dev -- sh -c 'npm start &'",
		RunE: func(cmd *cobra.Command, args []string) error {
			req.Argv = args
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
