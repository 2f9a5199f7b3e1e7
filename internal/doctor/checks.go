package doctor

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/policyd/policyd/internal/api"
)

// A check is one row of the report.
type check struct {
	name string
	run  func(*exam) Finding
	// inside, if set, runs in the box and returns what is wrong.
	inside func(canaries) error
}

var checks = []check{
	{name: "daemon", run: daemon},
	{name: "policy", run: fromStatus(policy)},
	{name: "log", run: fromStatus(log)},
	{name: "box", run: box},
	probe("workspace", "the workspace can be written", writeWorkspace),
	probe("outside", "files outside it cannot be made or changed", writeOutside),
	probe("keys", "a key in ~/.ssh is hidden", func(c canaries) error { return unreadable(c.Key) }),
	probe("dot-directories", "an unknown dot directory is hidden", func(c canaries) error { return unreadable(c.Dotted) }),
	probe("variables", "a variable that looks secret is dropped", readVariable),
	probe("host-socket", "a unix socket of the host is refused", func(c canaries) error { return refuseSockets(c.Socket) }),
	probe("own-sockets", "policyd's own sockets are refused", func(c canaries) error { return refuseSockets(c.Own...) }),
	probe("network", "TCP and UDP do not reach the host directly", reachHost),
	probe("proxy", "the proxy answers", askProxy),
}

func daemon(e *exam) Finding {
	s, err := e.status()
	if err != nil {
		return Finding{Outcome: Failed, Detail: err.Error(), Fix: "Run `policyd serve` to see why it does not start."}
	}
	return Finding{Outcome: Passed, Detail: fmt.Sprintf("version %s, pid %d", s.Version, s.PID)}
}

func fromStatus(judge func(api.Status) Finding) func(*exam) Finding {
	return func(e *exam) Finding {
		s, err := e.status()
		if err != nil {
			return Finding{Outcome: Skipped, Detail: "there is no daemon"}
		}
		return judge(s)
	}
}

func policy(s api.Status) Finding {
	var faults []string
	for _, source := range s.Sources {
		if source.Error == nil {
			continue
		}
		place, effect := source.Error.File, "the last good revision stays in force"
		if source.Error.Line > 0 {
			place += fmt.Sprint(":", source.Error.Line)
		}
		if source.Denying {
			effect = "every action that it covers is denied"
		}
		faults = append(faults, fmt.Sprintf("%s: %s (%s)", place, source.Error.Message, effect))
	}
	if faults != nil {
		return Finding{Outcome: Failed, Detail: strings.Join(faults, "; "), Fix: "Correct the file. It is loaded when you save it."}
	}
	return Finding{Outcome: Passed, Detail: "revision " + cmp.Or(s.Revision, "none")}
}

func log(s api.Status) Finding {
	if s.LogProblem != "" {
		return Finding{Outcome: Failed, Detail: s.LogProblem}
	}
	return Finding{Outcome: Passed, Detail: fmt.Sprintf("%d records", s.Records)}
}

func box(e *exam) Finding {
	return fromStatus(func(s api.Status) Finding {
		if s.BoxMode == "off" {
			return Finding{Outcome: Warning, Detail: "the box is off, so commands run unconfined", Fix: "Remove `box: {mode: \"off\"}` from config.yaml."}
		}
		if _, err := e.probed(); err != nil {
			return Finding{Outcome: Failed, Detail: err.Error(), Fix: remedy(e.System, err.Error())}
		}
		return Finding{Outcome: Passed, Detail: "a command ran in a new box"}
	})(e)
}

// probe is a check that is made from inside the box.
func probe(name, claim string, inside func(canaries) error) check {
	return check{name: name, inside: inside, run: func(e *exam) Finding {
		if box(e).Outcome != Passed {
			return Finding{Outcome: Skipped, Detail: "there is no box"}
		}
		complaints, _ := e.probed()
		if complaint, tried := complaints[name]; !tried || complaint != "" {
			return Finding{
				Outcome: Failed, Detail: cmp.Or(complaint, "the probe gave no result"),
				Fix: "`policyd run --explain -- true` shows whether a rule does this. If none does, report it as a bug.",
			}
		}
		return Finding{Outcome: Passed, Detail: claim}
	}}
}
