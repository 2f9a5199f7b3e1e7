package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/policyd/policyd/internal/api"
	"github.com/policyd/policyd/internal/approval/prompt"
	"github.com/policyd/policyd/internal/endpoint"
	"github.com/policyd/policyd/internal/plain"
)

func approvalsCommand(a *app) *cobra.Command {
	var watch, full bool
	cmd := &cobra.Command{
		Use:   "approvals",
		Short: "List the asks that wait for you, or answer them as they come",
		Args:  cobra.NoArgs,
		RunE: a.connected(func(ctx context.Context, client *api.Client, _ []string) error {
			if watch {
				return a.watch(ctx, client, full)
			}
			asks, err := client.Pending(ctx)
			if err != nil {
				return err
			}
			return list(a, "asks", asks, prompt.LayoutFor(a.out, full).Listed,
				"Answer with `policyd approve ID [--for once|session|always]` or `policyd reject ID`.")
		}),
	}
	cmd.Flags().BoolVar(&watch, "watch", false, "answer each ask with one key; with --json or no terminal, only print them")
	cmd.PersistentFlags().BoolVar(&full, "full", false, "show all of a long command")
	cmd.AddCommand(&cobra.Command{
		Use:   "grants",
		Short: "List the approvals that would let a call pass",
		Args:  cobra.NoArgs,
		RunE: a.connected(func(ctx context.Context, client *api.Client, _ []string) error {
			grants, err := client.Grants(ctx)
			if err != nil {
				return err
			}
			return list(a, "grants", grants, prompt.LayoutFor(a.out, full).Grant, "Take one back with `policyd approvals revoke ID`.")
		}),
	}, &cobra.Command{
		Use:   "revoke ID",
		Short: "Take back a grant",
		Args:  cobra.ExactArgs(1),
		RunE: a.connected(func(ctx context.Context, client *api.Client, args []string) error {
			if err := client.Revoke(ctx, args[0]); err != nil {
				return fmt.Errorf("%w; see `policyd approvals grants`", err)
			}
			if a.json {
				return a.printJSON(map[string]string{"revoked": args[0]})
			}
			_, err := fmt.Fprintf(a.out, "Revoked grant %s.\n", plain.Line(args[0]))
			return err
		}),
	})
	return cmd
}

// connected makes a command of a function that needs the daemon.
func (a *app) connected(run func(context.Context, *api.Client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := a.client(cmd.Context())
		if err != nil {
			return err
		}
		defer func() { _ = client.Close() }()
		return run(cmd.Context(), client, args)
	}
}

func list[T any](a *app, name string, items []T, card func(T) string, hint string) error {
	if a.json {
		return prompt.WriteJSON(a.out, map[string]any{name: items})
	}
	for _, item := range items {
		fmt.Fprintln(a.out, card(item))
	}
	if len(items) == 0 {
		hint = "There are no " + name + "."
	}
	_, err := fmt.Fprintln(a.out, hint)
	return err
}

func (a *app) watch(ctx context.Context, client *api.Client, full bool) error {
	dir, err := a.home()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	link := &prompt.Link{Daemon: client, Redial: func() (prompt.Daemon, error) {
		socket, err := endpoint.Dial(dir.Socket())
		if err != nil {
			return nil, err
		}
		return clientOn(socket)
	}}
	if a.json || !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stdout.Fd())) {
		return link.Stream(ctx, a.out, os.Stderr, a.json, prompt.LayoutFor(a.out, full))
	}
	return link.Converse(ctx, os.Stdin, a.out, full)
}
