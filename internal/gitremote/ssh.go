package gitremote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/egressproxy/hosttool"
	"github.com/policyd/policyd/internal/gitremote/pushwire"
	"github.com/policyd/policyd/internal/gitremote/sshlink"
	"github.com/policyd/policyd/internal/zone"
)

// sshOptions come before the user's config, and so win over it.
var sshOptions = []string{
	"-T", "-a", "-x", "-o", "BatchMode=yes", "-o", "ClearAllForwardings=yes", "-o", "PermitLocalCommand=no",
	"-o", "ConnectTimeout=30", "-o", "SendEnv=GIT_PROTOCOL",
}

// plainName is safe as an argument, and in a ProxyCommand that expands %h or %r.
var plainName = regexp.MustCompile(`^[\w:][\w.:@+-]*$`)

// Call is one of git's two services on a remote. Nothing in it is the box's own text.
type Call struct {
	remote        zone.Remote
	service, path string
	host, port    string
	version2      bool
}

// FindCall matches the arguments that git gave to ssh with a remote. With an
// error, the effect is what is known, for the record.
func FindCall(remotes []zone.Remote, args []string) (Call, action.Effect, error) {
	effect := action.Effect{Type: action.Net, Method: "SSH", Unknown: true}
	// Git passes this option when it wants version 2 of the protocol.
	version2 := len(args) > 2 && args[0] == "-o" && args[1] == "SendEnv=GIT_PROTOCOL"
	if version2 {
		args = args[2:]
	}
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "-4" || arg == "-6" })
	for _, r := range remotes {
		address := url.URL{Host: r.Authority}
		c := Call{remote: r, path: r.Path, host: address.Hostname(), port: address.Port()}
		if strings.HasPrefix(c.path, "/~") {
			c.path = c.path[1:]
		}
		if r.Scheme != "ssh" || !plainName.MatchString(c.destination()) || !plainName.MatchString(c.host) ||
			strings.HasPrefix(c.path, "-") || strings.ContainsFunc(c.path, unicode.IsControl) {
			continue
		}
		for _, c.service = range []string{uploadPack, receivePack} {
			if slices.Equal(args, append(c.portOption(), c.destination(), c.command())) {
				c.version2 = version2 && c.service == uploadPack
				effect.Host, effect.Port, effect.Unknown = r.Host, r.Port, false
				effect.URLPath = "/" + strings.Trim(r.Path, "/") + "/" + c.service
				return c, effect, nil
			}
		}
	}
	return Call{}, effect, fmt.Errorf("%.200q is not a fetch from or a push to a remote that the workspace had when this session began; "+
		"use an HTTPS URL, or ask the user to run it", strings.Join(args, " "))
}

// Credential names the call's key in the record.
func (c Call) Credential() string { return "ssh:" + c.remote.Name }

func (c Call) portOption() []string {
	if c.port == "" { // the user's config may have one
		return nil
	}
	return []string{"-p", c.port}
}

func (c Call) destination() string { return strings.TrimPrefix(c.remote.User+"@"+c.host, "@") }

// command quotes as git does, with an eye to csh's history.
func (c Call) command() string {
	return c.service + " " + strings.ReplaceAll(quote(c.path), "!", `'\!'`)
}

// Run runs the user's ssh, and returns its exit status. Of a push, no input goes to
// the server before judge has passed it. judge is also told of one that cannot be
// read, and returns what to tell git, or "" to go ahead.
func (c Call) Run(ctx context.Context, environ hosttool.Environ, in io.Reader, out *sshlink.Sender, judge func(pushwire.Push, error) string) (int, error) {
	argv := slices.Concat([]string{"ssh"}, sshOptions, c.portOption(), []string{"--", c.destination(), c.command()})
	cmd, err := environ.Command(ctx, argv...)
	if err != nil {
		return 0, err
	}
	protocol := "GIT_PROTOCOL="
	if c.version2 {
		protocol += "version=2"
	}
	cmd.Env = slices.Concat(cmd.Env, unattended, []string{protocol})
	cmd.Stdout, cmd.Stderr = out.Stream(sshlink.Stdout), out.Stream(sshlink.Stderr)
	cmd.WaitDelay = 0 // a slow reader must still get all of the output
	server, err := cmd.StdinPipe()
	if err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		defer server.Close()
		if c.service == receivePack {
			in = screen(in, out, judge)
		}
		_, _ = io.Copy(server, in) // ssh reports what went wrong
	}()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() < 0 {
		return 0, err
	}
	return cmd.ProcessState.ExitCode(), nil
}

// screen returns what the server may have of a push. In place of a refused one it
// gets an empty list, on which it ends in peace.
func screen(in io.Reader, out *sshlink.Sender, judge func(pushwire.Push, error) string) io.Reader {
	nothing := strings.NewReader("0000")
	push, err := pushwire.Read(in)
	if errors.Is(err, io.EOF) || err == nil && len(push.Updates) == 0 { // git gave up, or has nothing to send
		return nothing
	}
	why := judge(push, err)
	if why == "" && err == nil {
		return io.MultiReader(bytes.NewReader(push.Raw), in)
	}
	report := push.Refusal(why)
	if report == nil {
		_, _ = fmt.Fprintln(out.Stream(sshlink.Stderr), why)
		out.Exit(sshlink.ExitFailed)
		return nothing
	}
	// Git reads only once it has sent the pack.
	go func() { _, _ = out.Stream(sshlink.Stdout).Write(report) }()
	_, _ = io.Copy(io.Discard, in)
	return nothing
}
