package main

import (
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/policyd/policyd/internal/daemon"
	"github.com/policyd/policyd/internal/home"
	"github.com/policyd/policyd/internal/wire"
)

func serveCommand(a *app) *cobra.Command {
	var reportReady bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon in the foreground (any other command starts it when needed)",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var starter *os.File
			if reportReady {
				syscall.CloseOnExec(3)
				starter = os.NewFile(3, "the starting client")
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
			defer stop()
			// The live heap is a few megabytes, so by default a collection would run every few dozen calls.
			debug.SetGCPercent(300)
			site, err := a.site()
			if err == nil {
				err = daemon.Serve(ctx, daemon.Options{
					Home: home.Dir(site.Home), Site: site, Version: version,
					Log:   zerolog.New(os.Stderr).With().Timestamp().Logger(),
					Ready: func() { _ = starter.Close() },
				})
			}
			if err != nil && reportReady {
				fmt.Fprint(starter, err)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&reportReady, wire.ReadyFlag, false, "")
	cmd.Flags().Lookup(wire.ReadyFlag).Hidden = true
	return cmd
}
