package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/dryrun"
	"github.com/policyd/policyd/internal/plain"
	"github.com/policyd/policyd/internal/shell"
)

var verdictStatus = map[action.Verdict]exitStatus{action.Allow: 0, action.Deny: 2, action.Ask: 3}

func checkCommand(a *app) *cobra.Command {
	var cwd, tool string
	var batch, input bool
	cmd := &cobra.Command{
		Use:   "check [flags] COMMAND",
		Short: "Say what policy would answer, without running or recording anything",
		Long: `Say what policy would answer, without running or recording anything.
Exit status: 0 allow, 2 deny, 3 ask, 1 error.

With --batch, read JSON Lines such as {"command":"ls"} or {"tool":"Read","path":".env"}
from standard input, print a result for each, and exit 0.`,
		Example: "  policyd check 'git push --force'\n  policyd check --input 'make test'\n  policyd check --tool Read .env",
		RunE: func(cmd *cobra.Command, args []string) error {
			line, err := commandLine(cmd, args)
			if err != nil {
				return err
			}
			if batch == (len(args) > 0) {
				return errors.New("give either a command, in quotes, or --batch")
			}
			if batch && (input || tool != "") {
				return errors.New("--input and --tool go with one case, not with --batch")
			}
			checker, err := a.checker(cmd, cwd)
			if err != nil {
				return err
			}
			if batch {
				return checker.Batch(cmd.Context(), cmd.InOrStdin(), a.out)
			}
			if tool != "" {
				return a.explain(cmd, checker, dryrun.Case{Tool: tool, Path: line}, input)
			}
			return a.explain(cmd, checker, dryrun.Case{Command: &line}, input)
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&cwd, "cwd", ".", "judge as if in `DIR`")
	cmd.Flags().BoolVar(&batch, "batch", false, "read cases from standard input")
	cmd.Flags().BoolVar(&input, "input", false, "also print the Rego input of each part")
	cmd.Flags().StringVar(&tool, "tool", "", "judge a call of `TOOL` (Read, Write, Edit or Grep) on a path, given in place of the command")
	return cmd
}

// explain prints one case's decision, and returns its verdict as an exit status.
func (a *app) explain(cmd *cobra.Command, checker *dryrun.Checker, k dryrun.Case, withInputs bool) (err error) {
	var report struct {
		action.Decision
		Inputs []any `json:"inputs,omitempty"`
	}
	if report.Decision, err = checker.Check(cmd.Context(), k); err == nil && withInputs {
		report.Inputs, err = checker.Inputs(k, report.Decision)
	}
	if err == nil && a.json {
		err = a.printJSON(report)
	} else if err == nil {
		dryrun.Explain(a.out, report.Decision, report.Inputs)
	}
	if err != nil {
		return err
	}
	return verdictStatus[report.Verdict]
}

// commandLine reads one quoted line, which flags of check may follow, or else a command's own words.
func commandLine(cmd *cobra.Command, args []string) (string, error) {
	if len(args) == 0 {
		return "", nil
	}
	if len(args) > 1 && !strings.ContainsAny(args[0], " \t\n") && cmd.Flags().Lookup(strings.TrimPrefix(args[1], "--")) == nil {
		return shell.Quote(args), nil
	}
	if err := cmd.Flags().Parse(args[1:]); err != nil {
		return "", err
	}
	if cmd.Flags().NArg() > 0 {
		return "", errors.New("put the whole command in one pair of quotes")
	}
	return args[0], nil
}

// checker loads policy for a dry run, and warns of any that is not as its files have it.
func (a *app) checker(cmd *cobra.Command, cwd string) (*dryrun.Checker, error) {
	dir, err := a.home()
	if err != nil {
		return nil, err
	}
	checker, err := dryrun.New(dir, cwd)
	if err != nil {
		return nil, err
	}
	for _, s := range checker.Policy.Sources() {
		if s.Err != nil && s.Revision != nil {
			fmt.Fprintln(cmd.ErrOrStderr(), plain.Line("policyd: using the last good policy, because of "+s.Err.Error()))
		}
	}
	return checker, nil
}
