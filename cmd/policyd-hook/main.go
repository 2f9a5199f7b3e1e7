// Command policyd-hook is the thin client that harnesses start. It relays a hook's
// payload to the daemon, or runs a command as the daemon plans it. It decides
// nothing, and any fault of its own blocks the call.
//
//	policyd-hook HARNESS [--home DIR]                 a hook: payload in, reply out
//	policyd-hook HARNESS [--home DIR] --shell STRING  the route into the box
//	HOME/bin/HARNESS-shell STRING                     the same, through a symlink
//	policyd-hook git-ssh ARGS...                      git's ssh, in a box
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/policyd/policyd/internal/gitremote/sshlink"
	"github.com/policyd/policyd/internal/home"
	"github.com/policyd/policyd/internal/omnibox/launch"
	"github.com/policyd/policyd/internal/wire"
)

// exitBlock is the status by which a hook blocks a call, in every harness.
const exitBlock = 2

var errUsage = errors.New("usage: policyd-hook HARNESS [--home DIR] < payload; `policyd install` sets it up")

func main() {
	if exit, handled := launch.Main(os.Args[1:]); handled {
		os.Exit(exit)
	}
	if len(os.Args) > 1 && os.Args[1] == sshlink.Command {
		os.Exit(sshlink.Main(os.Args[2:]))
	}
	req, dir, err := parse(os.Args)
	exit := 0
	if err == nil {
		exit, err = relay(req, dir)
	}
	switch {
	case err == nil:
	case req.Op == wire.OpShell:
		fmt.Fprintf(os.Stderr, "policyd did not run this command: %v\n", err)
		exit = wire.ExitNotRun
	default:
		fmt.Fprintf(os.Stderr, "policyd blocked this call: %v\n", err)
		exit = exitBlock
	}
	os.Exit(exit)
}

func parse(args []string) (req wire.Request, dir string, err error) {
	if name, ok := strings.CutSuffix(filepath.Base(args[0]), "-shell"); ok && filepath.IsAbs(args[0]) {
		req = wire.Request{Op: wire.OpShell, Harness: name}
		if len(args) != 2 {
			return req, "", errors.New("the shell prefix takes exactly one argument")
		}
		req.Payload = []byte(args[1])
		return req, filepath.Dir(filepath.Dir(args[0])), nil
	}
	if len(args)%2 != 0 || strings.HasPrefix(args[1], "-") {
		return req, "", errUsage
	}
	req = wire.Request{Op: wire.OpHook, Harness: args[1]}
	for args = args[2:]; len(args) > 0; args = args[2:] {
		switch args[0] {
		case "--home":
			dir = args[1]
		case "--shell":
			req.Op, req.Payload = wire.OpShell, []byte(args[1])
		default:
			return req, "", errUsage
		}
	}
	return req, dir, nil
}

func relay(req wire.Request, flag string) (int, error) {
	dir, err := home.Find(flag)
	if err != nil {
		return 0, err
	}
	if req.Op == wire.OpHook {
		if req.Payload, err = io.ReadAll(io.LimitReader(os.Stdin, wire.MaxPayloadBytes+1)); err != nil {
			return 0, fmt.Errorf("cannot read the payload: %w", err)
		}
		if len(req.Payload) > wire.MaxPayloadBytes {
			return 0, fmt.Errorf("the payload is over the limit of %d MiB; send less in one call", wire.MaxPayloadBytes>>20)
		}
	}
	return wire.Client{Home: dir, FromHarness: true}.Do(req)
}
