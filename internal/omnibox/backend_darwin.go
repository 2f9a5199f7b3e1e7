package omnibox

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/policyd/policyd/internal/omnibox/launch"
	"github.com/policyd/policyd/internal/omnibox/seatbelt"
	"github.com/policyd/policyd/internal/zone"
)

// mount is what a holder has mounted. macOS has no holder.
type mount struct{}

// Boxed reports whether a socket's peer is inside a box. None can be: a profile
// refuses every unix socket, and policyd's own by name as well.
func Boxed(int) bool { return false }

// scratchVariables lead tools to the session's own caches, since nothing can be mounted over the real ones.
var scratchVariables = map[string]string{".cache": "XDG_CACHE_HOME", ".npm": "npm_config_cache", "go": "GOPATH"}

// plan writes the command's profile, and opens the session's gate if pid is 0.
func (p *Pool) plan(_ context.Context, s *session, pid int, _, spec *spec, ports []int) (*launch.Box, error) {
	if pid == 0 {
		if err := errors.Join(os.MkdirAll(s.dir, 0o700), s.save(), s.openGate(p.opts.Idle)); err != nil {
			return nil, err
		}
	}
	g, err := s.gate()
	if err != nil {
		return nil, err
	}
	box := spec.seatbelt()
	box.Sockets, box.Ports = filepath.Dir(p.opts.RunDir), append([]int{g.Port}, ports...)
	box.Grants = append(box.Grants, seatbelt.Grant{Path: zone.Resolve(p.opts.Hook), Access: seatbelt.Read})
	way := &launch.Box{Hook: p.opts.Hook, Gate: g.address()}
	for _, grant := range spec.grants() {
		if name := scratchVariables[filepath.Base(grant.Path)]; name != "" && grant.Access == scratch {
			dir := filepath.Join(s.dir, "scratch", filepath.Base(grant.Path))
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return nil, err
			}
			box.Grants, box.Pinned = append(box.Grants, seatbelt.Grant{Path: dir, Access: seatbelt.Write}), append(box.Pinned, dir)
			way.Caches = append(way.Caches, name+"="+dir)
		}
	}
	profile, err := seatbelt.Generate(box)
	way.Enter = profile.Command()
	return way, err
}

// git runs git with nothing to write or reach, since a repository's settings
// can make any git command run a program.
func (p *Pool) git(dir, stdin string, args ...string) (string, error) {
	git, noGit := p.find("git", "git")
	profile, noProfile := seatbelt.Generate(seatbelt.Box{Grants: []seatbelt.Grant{{Path: "/", Access: seatbelt.Read}}, Sockets: filepath.Dir(p.opts.RunDir)})
	if err := errors.Join(noGit, noProfile); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	argv := append(append(profile.Command(), git, "--no-replace-objects", "-c", "core.commitGraph=false", "-c", "protocol.allow=never"), args...)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_GRAFT_FILE=/dev/null", "GIT_NO_LAZY_FETCH=1"}
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(stdin)
	out, err := cmd.Output()
	return string(out), err
}

// explained lists the paths at which the profile changes its answer.
func (s *spec) explained() (mounts []Mount) {
	for _, g := range s.grants() {
		if g.Path == "/" || g.Access != s.at(filepath.Dir(g.Path)).Access {
			mounts = append(mounts, Mount{Path: g.Path, Access: accessNames[g.Access], Why: g.Why})
		}
	}
	return mounts
}
