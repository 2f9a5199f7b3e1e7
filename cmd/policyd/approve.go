package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/policyd/policyd/internal/api"
	"github.com/policyd/policyd/internal/approval"
	"github.com/policyd/policyd/internal/approval/prompt"
)

func approveCommand(a *app) *cobra.Command {
	answer := &approval.Answer{Approve: true}
	cmd := answerCommand(a, "approve ID", "Let an ask go ahead", answer)
	cmd.Flags().StringVar((*string)(&answer.Scope), "for", string(approval.Once), "the approval's `SCOPE`: once, session or always")
	return cmd
}

func rejectCommand(a *app) *cobra.Command {
	return answerCommand(a, "reject ID", "Refuse an ask", new(approval.Answer))
}

func answerCommand(a *app, use, short string, answer *approval.Answer) *cobra.Command {
	answer.Via = "cli"
	return &cobra.Command{
		Use:   use,
		Short: short,
		Args:  cobra.ExactArgs(1),
		RunE: a.connected(func(ctx context.Context, client *api.Client, args []string) error {
			ask, err := client.Answer(ctx, args[0], *answer)
			if err != nil {
				return fmt.Errorf("%w; see `policyd approvals`", err)
			}
			if a.json {
				return prompt.WriteJSON(a.out, map[string]any{"approved": answer.Approve, "scope": answer.Scope, "ask": ask})
			}
			_, err = fmt.Fprintln(a.out, prompt.Outcome(ask.ID, *answer))
			return err
		}),
	}
}
