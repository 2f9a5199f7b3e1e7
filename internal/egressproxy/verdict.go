package egressproxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/policyd/policyd/internal/action"
)

// refusal is the proxy's own no, which has yet to be recorded.
type refusal string

func (r refusal) Error() string { return string(r) }

// denial is the judge's no. Any other error is a failure, not a verdict.
type denial string

func (d denial) Error() string { return string(d) }

func (g *gate) request(token, method string, to target, path string) Request {
	return Request{Session: g.session.id, Token: token, Effect: action.Effect{
		Type: action.Net, Host: to.host, Port: to.port, Method: method, URLPath: path, Unknown: to.host == "",
	}}
}

// admit returns nil only when the judge has allowed and recorded r.
func (g *gate) admit(ctx context.Context, r Request, settings Settings) error {
	// An address that is written out needs no lookup, and so gets one record, not two.
	if addrs := literal(r.Effect.Host); addrs != nil && !g.namedHostPort(r.Session, target{r.Effect.Host, r.Effect.Port}) {
		allow := g.reachable(target{r.Effect.Host, r.Effect.Port}, addrs, nil, settings.AllowPrivate)
		if _, err := permitted(r.Effect.Host, addrs, nil, allow); err != nil {
			return err
		}
	}
	result, err := g.opts.Judge.Request(ctx, r)
	if err != nil {
		return denial("it could not be decided and recorded: " + err.Error())
	}
	if result.Verdict == action.Allow {
		return nil
	}
	reason := cmp.Or(result.Reason, "policy does not allow it") + " " + result.Instead
	if result.Rule != "" {
		reason += " (rule " + result.Rule + ")"
	}
	return denial(reason)
}

// stopped records err if it is a refusal, and returns what to tell the client.
func (g *gate) stopped(ctx context.Context, r Request, err error) (status int, line string) {
	var (
		refused refusal
		verb    = "blocked"
		hint    string
	)
	status = http.StatusForbidden
	switch {
	case errors.As(err, &refused):
		err, r.Refusal, r.Credentials = refused, string(refused), nil
		if _, err := g.opts.Judge.Request(context.WithoutCancel(ctx), r); err != nil {
			g.opts.Log.Error().Err(err).Str("refusal", r.Refusal).Msg("cannot record the proxy's refusal")
		}
	case !errors.As(err, new(denial)):
		status, verb = http.StatusBadGateway, "could not complete"
		if errors.As(err, new(*tls.CertificateVerificationError)) {
			hint = "; if its authority is a private one, a person can name it in network.extra_ca in policyd's config.yaml"
		}
	}
	what := strings.TrimSpace(r.Effect.Method + " " + r.Effect.Address() + r.Effect.URLPath)
	line = fmt.Sprintf("policyd %s %.300s: %v%s", verb, what, err, hint)
	return status, strings.Join(strings.FieldsFunc(line, func(c rune) bool { return c == ' ' || !unicode.IsPrint(c) }), " ")
}
