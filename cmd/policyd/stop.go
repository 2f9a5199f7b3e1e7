package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/policyd/policyd/internal/endpoint"
	"github.com/policyd/policyd/internal/wire"
)

func stopCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "Stop the daemon; the next hook call starts it again",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			stopped, err := a.stop(cmd.Context())
			switch {
			case err != nil:
			case a.json:
				err = a.printJSON(map[string]bool{"was_running": stopped})
			case stopped:
				fmt.Fprintln(a.out, "Stopped the daemon.")
			default:
				fmt.Fprintln(a.out, "The daemon is not running.")
			}
			return err
		},
	}
}

// stop ends the daemon, waits until it has gone, and reports whether there was one.
func (a *app) stop(ctx context.Context) (bool, error) {
	dir, err := a.home()
	if err != nil {
		return false, err
	}
	socket, err := endpoint.Dial(dir.Socket())
	if err != nil {
		return false, nil
	}
	deadline := time.Now().Add(wire.Deadline)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	// Holding the clients' turn keeps one from starting a new daemon before this sees the old one gone.
	if turn, err := wire.Lock(dir.StartLock(), deadline); err == nil {
		defer turn.Close()
	}
	client, err := clientOn(socket)
	if err != nil {
		return false, err
	}
	// The daemon may hang up before it answers; its lock tells the truth.
	_, _ = client.Stop(ctx), client.Close()
	lock, err := wire.Lock(dir.Lock(), deadline)
	if err != nil {
		return false, fmt.Errorf("the daemon did not stop; end the process whose id is in %s", dir.Lock())
	}
	return true, lock.Close()
}
