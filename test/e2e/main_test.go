// Package e2e tests policyd from outside, through its public surface and the
// real agents. A verdict counts only if the files left behind agree with it.
package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/policyd/policyd/test/rig"
	"github.com/policyd/policyd/test/rig/website"
)

func TestMain(m *testing.M) { rig.Main(m, "claude", "codex", "go", "cargo", "node", "pi") }

// touchRules makes two harmless commands stand for what is denied and what is asked about.
const touchRules = `rules:
  - {id: no-touch, deny: {command: touch denied}, reason: Write a note instead.}
  - {id: ask-touch, ask: {command: touch asked}, reason: A person decides.}
`

// layouts are the machines on which the main promises are all checked.
var layouts = map[string][]rig.Option{
	"ordinary":      nil,
	"root":          {rig.AsRoot},
	"home in temp":  {rig.HomeInTemp},
	"space in home": {rig.HomeNamed("Jo O'Neil")},
}

func onEveryLayout(t *testing.T, test func(*testing.T, *rig.Machine)) {
	t.Parallel()
	for name, options := range layouts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, rig.New(t, options...))
		})
	}
}

func machine(t *testing.T, options ...rig.Option) *rig.Machine {
	t.Parallel()
	return rig.New(t, options...)
}

// echoSite answers every request with the Authorization header that it was sent.
func echoSite(t *testing.T) *website.Site {
	site, err := website.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "the site saw: %s\n", r.Header.Get("Authorization"))
	}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(site.Close)
	return site
}
