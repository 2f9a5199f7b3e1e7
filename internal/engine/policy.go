package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/budget"
	"github.com/policyd/policyd/internal/config"
	"github.com/policyd/policyd/internal/credential"
)

// Policy is the sources in force for one decision.
type Policy struct{ Managed, User, Project *Source }

var noConfig = new(config.File)

// Sources lists them in their order of precedence.
func (p Policy) Sources() []*Source { return []*Source{p.Managed, p.User, p.Project} }

func (s *Source) config() *config.File {
	if s.Revision == nil {
		return noConfig
	}
	return s.Revision.Config
}

// Revision identifies the files in force, all layers together.
func (p Policy) Revision() string {
	sum := sha256.New()
	for _, s := range p.Sources() {
		if s.Revision != nil {
			sum.Write([]byte(s.Revision.ID))
		}
		if s.Trust == Trusted {
			sum.Write([]byte(Trusted))
		}
		sum.Write([]byte{0})
	}
	return short(hex.EncodeToString(sum.Sum(nil)))
}

// Settings are the keys in force. One that managed config sets is locked, and a project sets none.
type Settings struct {
	Mode, Ask   string
	Box         config.Box
	Network     config.Network
	Credentials []credential.Credential
	Approvals   Approvals
}

// Approvals are config.Approvals, with their defaults.
type Approvals struct {
	Wait    time.Duration
	Webhook string
	Notify  bool
}

// Settings merges the managed and user config.
func (p Policy) Settings() Settings {
	m, u := p.Managed.config(), p.User.config()
	s := Settings{
		Mode:        cmp.Or(u.Mode, config.ModeEnforce),
		Ask:         cmp.Or(m.Ask, u.Ask, config.AskDialog),
		Box:         config.Box{Mode: cmp.Or(m.Box.Mode, u.Box.Mode, config.BoxRequired), KeepEnv: locked(m.Box.KeepEnv, u.Box.KeepEnv)},
		Network:     config.Network{AllowPrivate: locked(m.Network.AllowPrivate, u.Network.AllowPrivate), ExtraCA: cmp.Or(m.Network.ExtraCA, u.Network.ExtraCA)},
		Credentials: locked(m.Credentials, u.Credentials),
	}
	s.Box.Publish, s.Box.Idle = locked(m.Box.Publish, u.Box.Publish), cmp.Or(m.Box.Idle, u.Box.Idle)
	notify := cmp.Or(m.Approvals.Notify, u.Approvals.Notify)
	s.Approvals = Approvals{config.DefaultWait, cmp.Or(m.Approvals.Webhook, u.Approvals.Webhook), notify == nil || *notify}
	if wait := cmp.Or(m.Approvals.Wait, u.Approvals.Wait); wait != "" {
		s.Approvals.Wait, _ = time.ParseDuration(wait) // config.Parse has checked it
	}
	// An administrator who observes their own rules does not thereby switch off the user's.
	if m.Mode == config.ModeEnforce {
		s.Mode = m.Mode
	}
	return s
}

func locked[T any](managed, user []T) []T {
	if managed != nil {
		return managed
	}
	return user
}

// observes reports whether a layer's verdicts are only logged.
func (p Policy) observes(layer action.Layer) bool {
	if layer == action.LayerManaged {
		return p.Managed.config().Mode == config.ModeObserve
	}
	return layer != action.LayerHardline && p.Settings().Mode == config.ModeObserve
}

// mayAllow reports whether a source's allow rules count.
func (p Policy) mayAllow(s *Source) bool {
	if s.Layer == action.LayerManaged {
		return !p.observes(s.Layer)
	}
	on := p.Managed.config().UserAllowRules
	return (!s.Project || s.Trust == Trusted) && (on == nil || *on)
}

// Standing says what becomes of a source's rules that have a verdict: ignored
// gives the reason if they do not count, and observed that they are only logged.
func (p Policy) Standing(s *Source, verdict action.Verdict) (ignored string, observed bool) {
	switch {
	case verdict != action.Allow:
		return "", p.observes(s.Layer)
	case p.mayAllow(s):
		return "", false
	case s.Layer == action.LayerManaged:
		return "managed policy is only observed", false
	case !p.mayAllow(p.User):
		return "managed policy turns them off", false
	}
	return "a project can only tighten policy until `policyd policy trust` pins it", false
}

// Limits lists every source's budgets and caps. All apply, so a project can only lower one.
func (p Policy) Limits() []budget.Limits {
	var limits []budget.Limits
	for _, s := range p.Sources() {
		if c := s.config(); len(c.Budgets)+len(c.Caps) > 0 {
			limits = append(limits, budget.Limits{Budgets: c.Budgets, Caps: c.Caps, Layer: s.Layer, Observe: p.observes(s.Layer)})
		}
	}
	return limits
}

// Ignored says, for a person, what a source sets that has no effect, and why.
// For a project it ends with its trust, on which that depends.
func (p Policy) Ignored(s *Source) []string {
	if s.Revision == nil || s.Layer == action.LayerManaged {
		return nil
	}
	var notes []string
	why, overridden := "managed policy sets it", keysSet(p.Managed.config())
	if p.observes(action.LayerManaged) {
		overridden = slices.DeleteFunc(overridden, func(key string) bool { return key == "mode" })
	}
	if s.Project {
		why = "a project cannot set it"
	}
	for _, key := range keysSet(s.config()) {
		if s.Project || slices.Contains(overridden, key) {
			notes = append(notes, fmt.Sprintf("%s is ignored: %s", key, why))
		}
	}
	if s.config().UserAllowRules != nil {
		notes = append(notes, "user_allow_rules is ignored: only managed policy can set it")
	}
	if allows := s.Revision.allowRules(); len(allows) > 0 && !p.mayAllow(s) {
		why, _ = p.Standing(s, action.Allow)
		notes = append(notes, fmt.Sprintf("its allow rules (%s) are ignored: %s", strings.Join(allows, ", "), why))
	}
	if s.Project && s.Trust != "" {
		notes = append(notes, "this project is "+string(s.Trust))
	}
	return notes
}

func keysSet(c *config.File) []string {
	var keys []string
	for key, set := range map[string]bool{
		"mode": c.Mode != "", "ask": c.Ask != "", "credentials": c.Credentials != nil,
		"approvals.wait": c.Approvals.Wait != "", "approvals.webhook": c.Approvals.Webhook != "", "approvals.notify": c.Approvals.Notify != nil,
		"box.publish": c.Box.Publish != nil, "box.idle": c.Box.Idle != "",
		"box.mode": c.Box.Mode != "", "box.keep_env": c.Box.KeepEnv != nil,
		"network.allow_private": c.Network.AllowPrivate != nil, "network.extra_ca": c.Network.ExtraCA != "",
	} {
		if set {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (r *Revision) allowRules() []string {
	var names []string
	for _, rule := range r.Rules {
		if rule.Verdict == action.Allow {
			names = append(names, rule.Name())
		}
	}
	for _, rule := range r.RegoRules() {
		if rule.Verdict == action.Allow {
			names = append(names, rule.Name())
		}
	}
	return slices.Compact(names)
}
