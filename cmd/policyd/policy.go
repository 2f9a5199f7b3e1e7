package main

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/policyd/policyd/internal/authoring"
	"github.com/policyd/policyd/internal/home"
	"github.com/policyd/policyd/internal/zone"
)

// report is what a subcommand of policy prints.
type report interface{ Print(io.Writer) }

// policyAction does a subcommand's work, and says whether its report is of a failure.
type policyAction func(cmd *cobra.Command, site authoring.Site, args []string) (r report, failed bool, err error)

func policyCommand(a *app) *cobra.Command {
	var cwd string
	var revoke bool
	list := a.policySubcommand("list", "Show the rules, limits and settings in force, and where each is written",
		func(cmd *cobra.Command, _ authoring.Site, _ []string) (report, bool, error) {
			checker, err := a.checker(cmd, cwd)
			if err != nil {
				return nil, false, err
			}
			listing, err := authoring.List(checker.Policy)
			return listing, false, err
		})
	list.Args = cobra.NoArgs
	list.Flags().StringVar(&cwd, "cwd", ".", "list as if in `DIR`")

	trust := a.policySubcommand("trust [DIR]", "Let a project's allow rules count, until its policy is edited",
		func(_ *cobra.Command, site authoring.Site, args []string) (report, bool, error) {
			pinned, err := site.Trust(append(args, ".")[0], revoke)
			return pinned, false, err
		})
	trust.Flags().BoolVar(&revoke, "revoke", false, "take the trust back")

	cmd := &cobra.Command{
		Use: "policy", Short: "Write, check and trust policy",
		// Cobra lets a misspelt subcommand succeed unless its parent can run.
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(list, trust,
		a.policySubcommand("init [DIR]", "Write a starter policy and its test, by default in policyd's home", initPolicy),
		a.policySubcommand("lint [DIR]", "Find mistakes and rules that can never fire, by default in all policy that applies here", lintPolicy),
		a.policySubcommand("test [DIR]", "Run *_test.yaml and *_test.rego, by default of all policy that applies here", testPolicy),
	)
	return cmd
}

func initPolicy(_ *cobra.Command, site authoring.Site, args []string) (report, bool, error) {
	started, err := authoring.Init(append(args, string(site.Home))[0])
	return started, false, err
}

func lintPolicy(_ *cobra.Command, site authoring.Site, args []string) (report, bool, error) {
	dirs, err := site.Dirs(args)
	if err != nil {
		return nil, false, err
	}
	linted, err := site.Lint(dirs)
	return linted, len(linted.Problems) > 0, err
}

func testPolicy(cmd *cobra.Command, site authoring.Site, args []string) (report, bool, error) {
	dirs, err := site.Dirs(args)
	if err != nil {
		return nil, false, err
	}
	tested, err := site.Test(cmd.Context(), dirs)
	return tested, tested.Failed > 0, err
}

func (a *app) policySubcommand(use, short string, act policyAction) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, dirErr := a.home()
			userHome, userErr := os.UserHomeDir()
			if err := errors.Join(dirErr, userErr); err != nil {
				return err
			}
			r, failed, err := act(cmd, authoring.Site{Home: dir, Managed: home.Managed(), UserHome: zone.Resolve(userHome)}, args)
			if err == nil && a.json {
				err = a.printJSON(r)
			} else if err == nil {
				r.Print(a.out)
			}
			if err == nil && failed {
				return exitStatus(1)
			}
			return err
		},
	}
}
