package shell

import (
	"net"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/word"
)

// redirect returns the effects of redirects, and points the context's input
// and output where they say.
func (x *expander) redirect(redirects []*syntax.Redirect) (effects []action.Effect) {
	for _, r := range redirects {
		fd, kind := "1", action.Write
		var input word.Stream
		switch r.Op {
		case syntax.Hdoc, syntax.DashHdoc:
			fd, kind, input = "0", "", word.Literal(x.document(r))
		case syntax.WordHdoc:
			fd, kind, input = "0", "", word.Literal(x.single(r.Word, bare).Vague()+"\n")
		case syntax.RdrIn, syntax.DplIn:
			fd, kind = "0", action.Read
		case syntax.RdrInOut:
			fd = "0"
		}
		if kind != "" {
			for _, target := range x.words(nil, r.Word) {
				if kind == action.Read {
					x.piped = x.substituted
					input = x.place(x.state).Input(target.Text)
				}
				effects = x.open(effects, r.Op, kind, target)
			}
		}
		if r.N != nil {
			fd = r.N.Value
		}
		switch fd {
		case "0":
			x.stdin = input
		case "1":
			x.stdout = &sink{}
		}
	}
	if len(effects) == 0 {
		return nil
	}
	return x.place(x.state).Followed(effects)
}

func (x *expander) open(effects []action.Effect, op syntax.RedirOperator, kind action.EffectType, target word.Word) []action.Effect {
	if (op == syntax.DplIn || op == syntax.DplOut) && strings.Trim(target.Text, "0123456789-") == "" {
		return effects
	}
	// bash makes a connection for these names.
	if strings.HasPrefix(target.Text, "/dev/tcp/") || strings.HasPrefix(target.Text, "/dev/udp/") {
		host, port, _ := strings.Cut(target.Text[len("/dev/tcp/"):], "/")
		e := action.URLEffect("", "tcp://"+net.JoinHostPort(host, port))
		e.URLPath = ""
		return append(effects, e)
	}
	place := x.place(x.state)
	if op == syntax.RdrInOut {
		effects = place.Touch(effects, action.Effect{Type: action.Read}, target)
	}
	return place.Touch(effects, action.Effect{Type: kind}, target)
}

// document is a here-document's text. Any quoting in its delimiter makes it literal.
func (x *expander) document(r *syntax.Redirect) string {
	if r.Hdoc == nil {
		return ""
	}
	var text string
	if delimiter := r.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		text = x.src.literal(r.Hdoc.Lit())
		x.budget.Spend(len(text))
	} else {
		text = x.single(r.Hdoc, document).Vague()
	}
	if r.Op == syntax.DashHdoc {
		var stripped strings.Builder
		for line := range strings.Lines(text) {
			stripped.WriteString(strings.TrimLeft(line, "\t"))
		}
		return stripped.String()
	}
	return text
}
