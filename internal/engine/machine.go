package engine

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/policyd/policyd/internal/hardline"
	"github.com/policyd/policyd/internal/home"
	"github.com/policyd/policyd/internal/registry"
	"github.com/policyd/policyd/internal/zone"
)

// Machine is what the questions of all sessions have in common.
type Machine struct {
	User     string
	Registry *registry.Set
	zones    zone.Map
}

// ThisMachine describes the user who runs this process with the given home for policyd.
func ThisMachine(dir home.Dir, environ []string) (*Machine, error) {
	userHome, err := os.UserHomeDir()
	if err != nil || !filepath.IsAbs(userHome) {
		return nil, fmt.Errorf("HOME must name the user's home directory, which policyd protects; it is %q", userHome)
	}
	own, err := hardline.Protected(dir)
	if err != nil {
		return nil, err
	}
	userHome = zone.Resolve(userHome)
	name := cmp.Or(os.Getenv("USER"), fmt.Sprint(os.Getuid()))
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	return &Machine{
		User: name, Registry: registry.New(environ, userHome),
		zones: zone.Map{Home: userHome, Temp: zone.TempDirs(os.Getenv("TMPDIR"), userHome), Own: own, Moved: zone.MovedGuards(environ, userHome)},
	}, nil
}

// Home is the user's home directory.
func (m *Machine) Home() string { return m.zones.Home }

// Own lists policyd's own paths.
func (m *Machine) Own() zone.Own { return m.zones.Own }

// Path makes a path from config absolute: "~/" is the user's home, and a relative one starts at policyd's.
func (m *Machine) Path(p string) string {
	if rest, ok := strings.CutPrefix(p, "~/"); ok {
		return filepath.Join(m.zones.Home, rest)
	}
	if p == "" || filepath.IsAbs(p) {
		return p
	}
	return filepath.Join(m.zones.Own.Home, p)
}

// Question starts a question about a session that works in w; the caller adds the action.
func (m *Machine) Question(p Policy, w zone.Workspace) Question {
	zones := m.zones
	zones.Workspace = w
	for _, c := range p.Settings().Credentials {
		if c.From.File != "" {
			zones.Secrets = append(zones.Secrets, zone.Resolve(m.Path(c.From.File)))
		}
	}
	return Question{Zones: &zones, User: m.User, Registry: m.Registry.Allows}
}
