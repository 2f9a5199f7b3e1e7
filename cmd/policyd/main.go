// Command policyd is the daemon that guards coding agents, and its command line.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/policyd/policyd/internal/api"
	"github.com/policyd/policyd/internal/harness"
	"github.com/policyd/policyd/internal/home"
	"github.com/policyd/policyd/internal/plain"
	"github.com/policyd/policyd/internal/wire"
	"github.com/policyd/policyd/internal/zone"
)

// version is set by the linker in a release.
var version = "dev"

// app is what the subcommands share.
type app struct {
	homeFlag string
	json     bool
	out      io.Writer
}

// exitStatus ends the program with a status, and no message.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func main() {
	a := &app{out: os.Stdout}
	root := &cobra.Command{
		Use:           "policyd",
		Short:         "One policy, one box and one log for coding agents",
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.PersistentFlags().StringVar(&a.homeFlag, "home", "", "policyd's home `DIR` (default $POLICYD_HOME, or ~/.policyd)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print reports as JSON")
	root.AddCommand(
		installCommand(a), uninstallCommand(a), serveCommand(a), stopCommand(a), statusCommand(a), doctorCommand(a),
		checkCommand(a), policyCommand(a), runCommand(a), logCommand(a), budgetCommand(a),
		approvalsCommand(a), approveCommand(a), rejectCommand(a),
	)
	err := root.ExecuteContext(context.Background())
	if status := exitStatus(0); err == nil || errors.As(err, &status) {
		os.Exit(int(status))
	}
	fmt.Fprintln(os.Stderr, "policyd:", plain.Lines(err.Error()))
	os.Exit(1)
}

func (a *app) home() (home.Dir, error) { return home.Find(a.homeFlag) }

func (a *app) site() (harness.Site, error) {
	dir, dirErr := a.home()
	userHome, userErr := os.UserHomeDir()
	self, selfErr := os.Executable()
	hook := filepath.Join(filepath.Dir(zone.Resolve(self)), "policyd-hook")
	return harness.Site{UserHome: userHome, Home: string(dir), Hook: hook}, errors.Join(dirErr, userErr, selfErr)
}

// client connects to the daemon, and starts it if need be.
func (a *app) client(context.Context) (*api.Client, error) {
	dir, err := a.home()
	if err != nil {
		return nil, err
	}
	socket, err := wire.Client{Home: dir}.Connect(dir.Socket(), time.Now().Add(wire.Deadline))
	if err != nil {
		return nil, err
	}
	return clientOn(socket.File())
}

// clientOn makes a client of one open connection.
func clientOn(socket *os.File) (*api.Client, error) {
	return api.NewClient(func(context.Context) (net.Conn, error) {
		defer socket.Close()
		return net.FileConn(socket)
	})
}

func (a *app) printJSON(v any) error {
	enc := json.NewEncoder(a.out)
	enc.SetEscapeHTML(false)
	return enc.Encode(v)
}
