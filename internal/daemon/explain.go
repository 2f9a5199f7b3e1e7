package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/audit"
	"github.com/policyd/policyd/internal/budget"
	"github.com/policyd/policyd/internal/engine"
	"github.com/policyd/policyd/internal/harness"
	"github.com/policyd/policyd/internal/omnibox"
	"github.com/policyd/policyd/internal/plain"
	"github.com/policyd/policyd/internal/wire"
	"github.com/policyd/policyd/internal/zone"
)

// preview is what policyd run would do. Its JSON form is what --explain --json prints.
type preview struct {
	action.Result
	// Boxed is false for a command that is denied or would run outside, and the lists are then empty.
	Boxed       bool                `json:"boxed"`
	Mounts      []omnibox.Mount     `json:"mounts"`
	Hosts       []previewHost       `json:"hosts"`
	Credentials []previewCredential `json:"credentials"`
}

type previewHost struct {
	Host    string         `json:"host"`
	Verdict action.Verdict `json:"verdict"`
	Why     string         `json:"why"`
}

type previewCredential struct {
	Name  string   `json:"name"`
	Hosts []string `json:"hosts"`
	Why   string   `json:"why"`
}

var previewStatus = map[action.Verdict]int{action.Allow: 0, action.Deny: 2, action.Ask: 3}

// explainRun serves policyd run --explain. It starts, stores and charges nothing.
func (d *daemon) explainRun(ctx context.Context, req wire.Request) wire.Response {
	p, err := d.preview(ctx, req)
	if err != nil {
		return wire.Response{Stderr: "policyd: " + plain.Line(err.Error()) + "\n", Exit: 1}
	}
	var out strings.Builder
	if req.Op == wire.OpExplainJSON {
		_ = json.NewEncoder(&out).Encode(p)
	} else {
		p.write(&out)
	}
	return wire.Response{Stdout: out.String(), Exit: previewStatus[p.Verdict]}
}

func (d *daemon) preview(ctx context.Context, req wire.Request) (preview, error) {
	p := preview{Mounts: []omnibox.Mount{}, Hosts: []previewHost{}, Credentials: []previewCredential{}}
	if len(req.Argv) == 0 || !filepath.IsAbs(req.Cwd) {
		return p, errors.New("a command needs a program, and a working directory that exists")
	}
	req.Op = wire.OpRun
	a, _ := d.describe(req)
	r, err := d.rehearse(ctx, a)
	if p.Result, p.Boxed = r.Result, r.Boxed && r.Verdict != action.Deny; err != nil || !p.Boxed {
		return p, err
	}
	p.Hosts = r.hosts()
	for _, c := range r.policy.Settings().Credentials {
		p.Credentials = append(p.Credentials, previewCredential{c.Name, c.Hosts, "credentials in config.yaml"})
	}
	p.Mounts, err = d.boxes.Explain(ctx, d.job(&command{ruling: r}, harness.Script{Argv: req.Argv}, req))
	return p, err
}

// rehearse judges an action as decide would, and leaves no trace of it or of its session.
func (d *daemon) rehearse(ctx context.Context, a action.Action) (r ruling, err error) {
	s := session{Workspace: zone.FindWorkspace(a.Cwd, d.machine.Home())}
	var used budget.Session
	if err := d.view(func(tx *audit.Tx) (err error) {
		var stored session
		found, getErr := tx.Get(sessionBucket, a.Session, &stored)
		if found {
			s = stored
		}
		used, err = budget.Load(tx, a.Session)
		return errors.Join(getErr, err)
	}); err != nil {
		return r, err
	}
	r.policy = d.engine.Policy(s.Workspace.Root)
	r.question = d.machine.Question(r.policy, s.Workspace.Refreshed(d.machine.Home()))
	r.question.Action, r.question.Session = a, used
	r.Decision = r.policy.Decide(ctx, r.question)
	err = d.view(func(tx *audit.Tx) error {
		reached, err := budget.Check(tx, r.policy.Limits(), a)
		if len(reached) > 0 {
			r.Decision = engine.Settle(r.Decision, reached...)
		}
		return err
	})
	return r, err
}

// hosts lists what the command names, then what rules name, then the defaults.
func (r ruling) hosts() (hosts []previewHost) {
	for _, m := range r.Matches {
		if m.Effect != nil && m.Effect.Type == action.Net && m.Stands() {
			hosts = append(hosts, previewHost{cmp.Or(m.Effect.Address(), "an unknown host"), m.Verdict, "rule " + m.Rule + ", for this command"})
		}
	}
	for _, rule := range r.policy.HostRules() {
		for _, h := range rule.When.Hosts {
			name := h.Name
			if h.Port != 0 {
				name = net.JoinHostPort(name, strconv.Itoa(h.Port))
			}
			why := "rule " + rule.Name()
			if len(h.Methods) > 0 || h.Path != "" || !rule.When.Unconditional() {
				why += ": " + rule.Summary
			}
			if len(rule.Except) > 0 {
				why += ", with exceptions"
			}
			hosts = append(hosts, previewHost{name, rule.Verdict, why})
		}
	}
	for _, remote := range r.question.Zones.Workspace.Remotes {
		hosts = append(hosts, previewHost{net.JoinHostPort(remote.Host, strconv.Itoa(remote.Port)), action.Allow, "the git remote " + remote.Name + ", for git's requests"})
	}
	return append(hosts,
		previewHost{"package registries", action.Allow, "the default, for downloads from those that your tools are set to"},
		previewHost{"any other", action.Ask, "the default, unless a Rego rule says otherwise"})
}

func (p preview) write(out *strings.Builder) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i := range cells {
			cells[i] = plain.Line(cells[i])
		}
		fmt.Fprintln(w, "  "+strings.Join(cells, "\t"))
	}
	defer w.Flush()
	why := "no rule stops it."
	if p.Rule != "" {
		why = fmt.Sprintf("rule %s (%s layer). %s", p.Rule, p.Layer, p.Reason)
	}
	fmt.Fprintf(w, "%s: %s\n", p.Verdict, plain.Line(strings.TrimSpace(why+" "+p.Instead)))
	if !p.Boxed {
		if p.Verdict != action.Deny {
			fmt.Fprintln(w, "It would run outside the box, with all your files, keys and network.")
		}
		return
	}
	if p.Verdict == action.Ask {
		fmt.Fprintln(w, "This is its box once it is approved.")
	}
	fmt.Fprintln(w, "\nMounts")
	for _, m := range p.Mounts {
		row(m.Access, m.Path, m.Why)
	}
	fmt.Fprintln(w, "\nHosts")
	for _, h := range p.Hosts {
		row(string(h.Verdict), h.Host, h.Why)
	}
	fmt.Fprintln(w, "\nCredentials")
	for _, c := range p.Credentials {
		row(c.Name, strings.Join(c.Hosts, ", "), c.Why)
	}
	if len(p.Credentials) == 0 {
		row("none")
	}
}
