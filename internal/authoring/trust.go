package authoring

import (
	"fmt"
	"io"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/engine"
)

// Pinned is what trusting a project, or ceasing to, came to.
type Pinned struct {
	Dir     string `json:"dir"`
	Trusted bool   `json:"trusted"`
	Digest  string `json:"digest,omitempty"`
	// Allows are the rules that trust brings into force.
	Allows  []Entry  `json:"allows,omitempty"`
	Ignored []string `json:"ignored,omitempty"`
}

// Trust pins the policy of the project that holds dir, or with revoke unpins it.
func (s Site) Trust(dir string, revoke bool) (Pinned, error) {
	if !revoke && !isDir(dir) {
		return Pinned{}, fmt.Errorf("%s is not a directory", dir)
	}
	project, err := s.projectOf(dir)
	if err != nil || project == "" || s.isHome(project) {
		return Pinned{}, fmt.Errorf("%s is not in a project; your own policy needs no trust", dir)
	}
	if revoke {
		return Pinned{Dir: project}, engine.Unpin(s.Home, project)
	}
	draft, err := s.load(project)
	if err != nil {
		return Pinned{}, err
	}
	if draft.Revision.ID == "" {
		return Pinned{}, fmt.Errorf("%s has no policy to trust", project)
	}
	policy := engine.New(engine.Options{Home: s.Home, Managed: s.Managed, UserHome: s.UserHome, ReadOnly: true}).Policy("")
	draft.Trust, policy.Project = engine.Trusted, &draft
	section := describe(policy, &draft)
	pinned := Pinned{Dir: project, Trusted: true, Digest: draft.Revision.Digest, Ignored: section.Ignored}
	for _, rule := range section.Rules {
		if rule.Verdict == action.Allow && rule.Ignored == "" {
			pinned.Allows = append(pinned.Allows, rule)
		}
	}
	return pinned, engine.Pin(s.Home, project, draft.Revision)
}

// Print shows the report to a person.
func (p Pinned) Print(w io.Writer) {
	if !p.Trusted {
		say(w, "%s is not trusted. Its deny and ask rules still apply.", p.Dir)
		return
	}
	say(w, "%s is trusted until it is edited. Allow rules that now count: %d", p.Dir, len(p.Allows))
	printEntries(w, p.Allows)
	for _, note := range p.Ignored {
		say(w, "  note: %s", note)
	}
}
