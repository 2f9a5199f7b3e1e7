package daemon

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/omnibox/launch"
	"github.com/policyd/policyd/internal/plain"
	"github.com/policyd/policyd/internal/wire"
	"github.com/policyd/policyd/internal/zone"
)

// refusals are the requests of one command that the proxy turned away.
type refusals struct {
	mu    sync.Mutex
	first string
	count int
}

// refused notes a request that was not allowed.
func (c *command) refused(e action.Effect, r action.Result) {
	advice := r.Instead
	if r.Verdict == action.Deny && r.Layer != action.LayerHardline && advice != adviceRejected && advice != adviceExpired {
		advice = strings.TrimSpace(advice + " A person can allow it by changing that rule.")
	}
	c.refusals.mu.Lock()
	defer c.refusals.mu.Unlock()
	c.refusals.count++
	c.refusals.first = cmp.Or(c.refusals.first,
		fmt.Sprintf("%.300s (rule %s): %s %s", strings.TrimPrefix(e.String(), "reach "), r.Rule, r.Reason, advice))
}

// blocked is the one line that says what the proxy or the box kept from a command, if anything.
func (c *command) blocked(end wire.Ended) string {
	c.refusals.mu.Lock()
	what, count := strings.TrimSpace(c.refusals.first), c.refusals.count
	c.refusals.mu.Unlock()
	if count > 1 {
		what += fmt.Sprintf(" It blocked %d requests in all; `policyd log` lists them.", count)
	}
	if what == "" {
		what = c.blockedByBox(end)
	}
	if what == "" {
		return ""
	}
	return "policyd blocked " + plain.Line(what) + "\n"
}

// pathInText finds a quoted path, an absolute one, any word with a slash, and what precedes the error.
var pathInText = []*regexp.Regexp{
	regexp.MustCompile("['\"‘`]([^'\"’`]+)['\"’`]"),
	regexp.MustCompile(`(?:^| )(/[^:]+)(?::|$)`),
	regexp.MustCompile(`([^\s'"‘’:,()]*/[^\s'"‘’:,()]*)`),
	regexp.MustCompile(`(?:^|: )([^:]+): [^:]*$`),
}

// shellsPlace is how a shell's errors begin: with the script, which is not what failed.
var shellsPlace = regexp.MustCompile(`^[^:]+: (line )?\d+: `)

// blockedByBox believes an error in the output only if the box differs from the host there.
func (c *command) blockedByBox(end wire.Ended) string {
	unexplained := ""
	for _, line := range end.Symptoms {
		symptom, placed := launch.SymptomOf(line), false
		line = shellsPlace.ReplaceAllString(line, "")
		for _, finder := range pathInText {
			if placed {
				break
			}
			for _, match := range finder.FindAllStringSubmatch(line, -1) {
				path := match[1]
				if placed = placed || filepath.IsAbs(path); !filepath.IsAbs(path) {
					path = filepath.Join(c.box.Plan.Cwd, path)
				}
				if what := c.blockedPath(zone.Resolve(path), symptom == launch.ReadOnly); what != "" {
					return what
				}
			}
		}
		switch {
		case end.Exit == 0:
		case symptom == launch.Unreachable:
			unexplained = "a direct connection or DNS lookup: the box reaches the network only through its HTTP proxy. To allow it, " + c.wayOut()
		case symptom == launch.ReadOnly && !placed:
			unexplained = "a write to a path that is read-only in the box. To allow it, a person can add an `allow: {write: PATH}` rule, or " + c.wayOut()
		}
	}
	for _, part := range c.Parts {
		for _, e := range part.Effects {
			if e.Type == action.Read && !e.Unknown {
				unexplained = cmp.Or(unexplained, c.blockedPath(e.Path, false))
			}
		}
	}
	return unexplained
}

func (c *command) blockedPath(path string, writing bool) string {
	if !filepath.IsAbs(path) {
		return ""
	}
	hidden, readOnly, firm, why := c.box.Limits(path)
	nearest := path
	for writing && !exists(nearest) {
		nearest = filepath.Dir(nearest)
	}
	var what, verb string
	switch {
	case writing && (hidden || readOnly) && unix.Access(nearest, unix.W_OK) == nil:
		what, verb = fmt.Sprintf("writing %s, which is read-only in the box (%s).", path, why), "write"
	case !writing && hidden && unix.Access(path, unix.R_OK) == nil:
		what, verb = fmt.Sprintf("reading %s, which the box hides (%s).", path, why), "read"
	default:
		return ""
	}
	if firm && strings.HasPrefix(why, "rule ") {
		return what + " A person can allow it by changing that rule."
	} else if firm {
		return what + " No rule opens it; a person can do this in a terminal of their own."
	}
	// A rule cannot open a file that is not there, only the directory that it would be made in.
	if nearest == c.question.Zones.Home && path != nearest {
		return what + " To allow it, name the file in the command so that a person is asked, or " + c.wayOut()
	} else if nearest != path {
		path = filepath.Join(nearest, "**")
	}
	return fmt.Sprintf("%s To allow it, a person can add `- allow: {%s: %q}` to the rules in policyd's config.yaml, or %s", what, verb, path, c.wayOut())
}

func (c *command) wayOut() string {
	if c.question.Action.Harness == "claude-code" {
		return "you can ask to run outside the box with dangerouslyDisableSandbox."
	}
	return "you can ask to run outside the box with `policyd run --outside`."
}
