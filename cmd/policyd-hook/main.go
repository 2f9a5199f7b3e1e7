// Command policyd-hook is the thin client that harnesses start. It relays a hook's
// payload to the daemon, or runs a command as the daemon plans it. It decides
// nothing, and any fault of its own blocks the call.
//
//	policyd-hook HARNESS [--home DIR]                 a hook: payload in, reply out
//	policyd-hook HARNESS [--home DIR] --shell STRING  the route into the box
//	HOME/bin/HARNESS-shell STRING                     the same, through a symlink
//	policyd-hook git-ssh ARGS...                      git's ssh, in a box
//
// With --managed in place of --home, or through a symlink named HARNESS-managed-shell,
// the home is .policyd in the home directory of the user's account.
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

var errUsage = errors.New("usage: policyd-hook HARNESS [--home DIR | --managed] < payload; `policyd install` sets it up")

func main() {
	if exit, handled := launch.Main(os.Args[1:]); handled {
		os.Exit(exit)
	}
	if len(os.Args) > 1 && os.Args[1] == sshlink.Command {
		os.Exit(sshlink.Main(os.Args[2:]))
	}
	req, at, err := parse(os.Args)
	exit := 0
	if err == nil {
		exit, err = relay(req, at)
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

// place says where policyd's home is.
type place struct {
	dir     string
	managed bool
}

func parse(args []string) (req wire.Request, at place, err error) {
	if name, ok := strings.CutSuffix(filepath.Base(args[0]), "-shell"); ok && filepath.IsAbs(args[0]) {
		req, at.dir = wire.Request{Op: wire.OpShell}, filepath.Dir(filepath.Dir(args[0]))
		req.Harness, at.managed = strings.CutSuffix(name, "-managed")
		if len(args) != 2 {
			return req, at, errors.New("the shell prefix takes exactly one argument")
		}
		req.Payload = []byte(args[1])
		return req, at, nil
	}
	if len(args) < 2 || strings.HasPrefix(args[1], "-") {
		return req, at, errUsage
	}
	req = wire.Request{Op: wire.OpHook, Harness: args[1]}
	for args = args[2:]; len(args) > 0; args = args[1:] {
		switch {
		case args[0] == "--managed":
			at.managed = true
		case args[0] == "--home" && len(args) > 1:
			at.dir, args = args[1], args[1:]
		case args[0] == "--shell" && len(args) == 2: // last, since a harness's rule vouches only for the words before it
			req.Op, req.Payload, args = wire.OpShell, []byte(args[1]), args[1:]
		default:
			return req, at, errUsage
		}
	}
	return req, at, nil
}

func (p place) find() (home.Dir, error) {
	if !p.managed {
		return home.Find(p.dir)
	}
	user, dir, err := home.OfAccount()
	if err != nil {
		return "", err
	}
	// A daemon that this process starts protects the home that HOME names.
	return dir, os.Setenv("HOME", user)
}

func relay(req wire.Request, at place) (int, error) {
	dir, err := at.find()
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
