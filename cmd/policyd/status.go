package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/policyd/policyd/internal/api"
	"github.com/policyd/policyd/internal/wire"
)

func statusCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the daemon, the policy in force and any fault in it",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := a.daemonStatus(cmd.Context())
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(status)
			}
			return status.Write(a.out)
		},
	}
}

func (a *app) daemonStatus(ctx context.Context) (api.Status, error) {
	client, err := a.client(ctx)
	if err != nil {
		return api.Status{}, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, wire.Deadline)
	defer cancel()
	return client.Status(ctx)
}
