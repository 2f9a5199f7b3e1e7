package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/audit/listing"
)

func logCommand(a *app) *cobra.Command {
	var (
		query           audit.Query
		format, verdict string
	)
	cmd := &cobra.Command{
		Use:   "log",
		Short: "List decisions and proxied requests, oldest first",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.json {
				if cmd.Flags().Changed("format") && format != "jsonl" {
					return errors.New("--json means --format jsonl; give only one of them")
				}
				format = "jsonl"
			}
			query.Verdict = action.Verdict(strings.ToLower(verdict))
			out, err := listing.New(a.out, format)
			if err != nil {
				return err
			}
			client, err := a.client(cmd.Context())
			if err != nil {
				return err
			}
			defer func() { _ = client.Close() }()
			if err := client.Query(cmd.Context(), query, out.Write); err != nil {
				return err
			}
			return out.Close()
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&format, "format", "table", "table, jsonl or csv")
	flags.IntVarP(&query.Limit, "limit", "n", 50, "show the newest `N` records; 0 shows all")
	flags.BoolVar(&query.Events, "events", false, "also show approvals, exits, usage and other events")
	flags.StringVar(&query.Session, "session", "", "only the session with this `ID`")
	flags.StringVar(&verdict, "verdict", "", "only allow, ask or deny")
	flags.StringVar(&query.Kind, "kind", "", "only this kind of record, such as command or request")
	cmd.AddCommand(logShowCommand(a))
	return cmd
}

func logShowCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "show ID",
		Short: "Explain one record: its rules, approval, requests and exit status",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := a.client(cmd.Context())
			if err != nil {
				return err
			}
			defer func() { _ = client.Close() }()
			record, related, err := client.Get(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			story := listing.NewStory(record, related)
			if a.json {
				return a.printJSON(story)
			}
			return story.Show(a.out)
		},
	}
}
