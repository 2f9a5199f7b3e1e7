package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/policyd/policyd/internal/wire"
)

func statusCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the daemon, the policy in force and any fault in it",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := a.client(cmd.Context())
			if err != nil {
				return err
			}
			defer client.Close()
			ctx, cancel := context.WithTimeout(cmd.Context(), wire.Deadline)
			defer cancel()
			status, err := client.Status(ctx)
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
