package main

import (
	"github.com/spf13/cobra"

	"github.com/policyd/policyd/internal/budget"
)

func budgetCommand(a *app) *cobra.Command {
	var session string
	cmd := &cobra.Command{
		Use:   "budget",
		Short: "Show each session's spend and calls against its limits",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := a.client(cmd.Context())
			if err != nil {
				return err
			}
			defer func() { _ = client.Close() }()
			sessions, err := client.Budget(cmd.Context(), session)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(map[string]any{"sessions": sessions})
			}
			return budget.WriteTable(a.out, sessions)
		},
	}
	cmd.Flags().StringVar(&session, "session", "", "only the session with this `ID`")
	return cmd
}
