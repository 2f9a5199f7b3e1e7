// Package hardline is the layer that nobody can switch off, and the paths it protects.
package hardline

import (
	"os"
	"path/filepath"
	"sync"

	"github.com/policyd/policyd/internal/home"
	"github.com/policyd/policyd/internal/ruleset"
	"github.com/policyd/policyd/internal/zone"
)

// Rules returns policies/hardline, compiled. It reads no setting and no file.
var Rules = sync.OnceValues(func() (*ruleset.Set, error) { return ruleset.Builtin("hardline") })

// Protected lists the paths by which an agent could disable the policyd that
// is running with the given home.
func Protected(dir home.Dir) (zone.Own, error) {
	self, err := os.Executable()
	if err != nil {
		return zone.Own{}, err
	}
	self = zone.Resolve(self)
	return zone.Own{
		Home:     zone.Resolve(string(dir)),
		Managed:  zone.Resolve(home.Managed()),
		Binaries: []string{self, zone.Resolve(filepath.Join(filepath.Dir(self), "policyd-hook"))},
	}, nil
}
