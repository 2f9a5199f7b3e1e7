package omnibox

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/zone"
)

// maxSiblings is how many entries of a directory are kept read-only one by one,
// when an approved effect needs the directory itself to be writable.
const maxSiblings = 128

// specify works out a job's box. It reads home's top level and looks up the
// paths in the tables; only a rule's pattern makes it walk anything.
func (p *Pool) specify(ctx context.Context, job Job, past *past) (*spec, error) {
	z := job.Zones
	s := &spec{home: z.Home, defaults: map[string]grant{}, links: map[string]string{}}
	s.base(z, filepath.SplitList(p.opts.Path))

	private := slices.DeleteFunc([]string{z.Own.Home, p.opts.RunDir}, func(dir string) bool { return dir == "" })
	var secrets []string
	// Each kind of rule, in the order in which they apply.
	for _, kind := range []struct {
		rules []Rule
		apply func(path string, rule Rule)
	}{
		{job.Writable, func(path string, rule Rule) {
			if path, ok := s.follow(path); ok {
				s.widen(path, strings.HasSuffix(rule.Pattern, "/**") || exists(path), rule.Why)
			}
		}},
		{job.Readable, func(path string, rule Rule) {
			path, ok := s.follow(path)
			if _, named := literal(rule.Pattern); ok && named && withinAny(path, private) && !slices.Contains(private, path) {
				s.shown = append(s.shown, path)
			} else if ok {
				s.reveal(path, rule.Why)
			}
		}},
		{job.ReadOnly, func(path string, rule Rule) { s.limit(path, read, rule.Why) }},
		{job.Hidden, func(path string, rule Rule) {
			secrets = append(secrets, zone.Resolve(path))
			s.limit(path, hidden, rule.Why)
		}},
	} {
		for _, rule := range kind.rules {
			paths, err := p.globs.expand(ctx, rule)
			if err != nil {
				return nil, err
			}
			spared, err := p.spared(ctx, rule, job.Spared[rule])
			if err != nil {
				return nil, err
			}
			first := len(s.limits)
			for _, path := range paths {
				if !withinAny(path, spared) {
					kind.apply(path, rule)
				}
			}
			for i := first; i < len(s.limits); i++ {
				s.limits[i].spared = spared
			}
		}
	}
	for _, path := range slices.Concat(private, z.Secrets) {
		s.limit(path, hidden, "policyd's home, or a credential's source")
	}
	for _, path := range append(z.Own.Paths(), p.opts.Hook) {
		s.limit(path, read, "policyd's own")
	}
	s.shown = slices.DeleteFunc(s.shown, func(path string) bool {
		return slices.Contains(secrets, path) || slices.Contains(z.Secrets, path) ||
			z.Own.Home != "" && zone.Within(path, z.Own.Home+"/state")
	})
	s.lower(job.Ceiling)
	for _, e := range job.Approved {
		s.approve(e)
	}
	s.guardAll(z, past)
	s.guardNested(p, z, job.Cwd)

	if cwd := s.at(zone.Resolve(job.Cwd)); cwd.Access == hidden {
		return nil, fmt.Errorf("the box hides the working directory %q (%s); change to another, or add a rule that allows reading it", job.Cwd, cwd.Why)
	}
	return s, nil
}

// spared lists the exceptions to a denial. A symlink is none: it may lead to what is denied.
func (p *Pool) spared(ctx context.Context, denial Rule, patterns []string) (paths []string, err error) {
	for _, pattern := range patterns {
		matches, err := p.globs.expand(ctx, Rule{Pattern: pattern, Why: denial.Why})
		if err != nil {
			return nil, err
		}
		paths = append(paths, slices.DeleteFunc(slices.Clone(matches), func(path string) bool { return zone.Resolve(path) != path })...)
	}
	return paths, nil
}

// base is the box with no policy.
func (s *spec) base(z *zone.Map, path []string) {
	s.set("/", read, "the system")
	s.set("/sys", read, "the system")
	for _, dir := range z.Temp {
		s.set(dir, write, "temp")
	}
	s.set(z.Home, read, "home")
	present := map[string]bool{}
	entries, _ := os.ReadDir(z.Home)
	for _, e := range entries {
		if present[e.Name()] = true; strings.HasPrefix(e.Name(), ".") {
			s.set(filepath.Join(z.Home, e.Name()), hidden, "a dot entry of home")
		}
	}
	inHome := func(names []string) (paths []string) {
		for _, name := range names {
			if top, _, _ := strings.Cut(name, "/"); present[top] && exists(filepath.Join(z.Home, name)) {
				paths = append(paths, filepath.Join(z.Home, name))
			}
		}
		return paths
	}
	for _, dir := range slices.Concat(z.Workspace.Trees, z.Workspace.GitDirs) {
		if zone.Resolve(dir) == dir { // it was, when the session began
			s.set(dir, write, "the workspace")
			s.pinned = append(s.pinned, dir)
		}
	}
	for _, name := range scratches {
		if dir := filepath.Join(z.Home, name); !present[name] || s.at(dir).Access == hidden {
			s.set(dir, scratch, "the session's own cache")
		}
	}

	path = slices.DeleteFunc(path, func(dir string) bool { return !zone.Within(dir, z.Home) || !exists(dir) })
	for _, tool := range append(inHome(visible), path...) {
		if tool, ok := s.follow(tool); ok {
			s.reveal(tool, "a toolchain or its settings")
		}
	}
	for _, name := range caches {
		// A tool's first download would have to make its cache, in a directory that is read-only.
		top, _, _ := strings.Cut(name, "/")
		if cache := filepath.Join(z.Home, name); present[top] && s.at(cache).Access == read && !exists(cache) && zone.Resolve(cache) == cache {
			_ = os.MkdirAll(cache, 0o755) // if not, the tool reports it
		}
	}
	for _, cache := range inHome(caches) {
		if cache, ok := s.follow(cache); ok && !slices.ContainsFunc(path, func(dir string) bool { return zone.Within(dir, cache) }) {
			s.set(cache, write, "a tool's cache")
		}
	}

	secrets := append(inHome(zone.HomeSecrets), hiddenSystem...)
	for _, pattern := range zone.SystemSecrets {
		if !zone.Within(pattern, "/proc") { // the box has its own
			matches, _ := filepath.Glob(pattern)
			secrets = append(secrets, matches...)
		}
	}
	for _, secret := range secrets {
		s.set(zone.Resolve(secret), hidden, "a credential store")
	}
}

// reveal makes a path readable if it is not.
func (s *spec) reveal(path, why string) {
	if a := s.at(path).Access; a == hidden || a == scratch {
		s.set(path, read, why)
	}
}

// limit caps access to a path. No mount can keep a symlink from being swapped
// or a missing path from being made, so for a write denial those are watched.
func (s *spec) limit(path string, a access, why string) {
	if path == "" {
		return
	}
	s.limits = append(s.limits, grant{Path: zone.Resolve(path), Access: a, Why: why})
	if a == read {
		s.unwritten = append(s.unwritten, path)
	}
}

func (s *spec) approve(e action.Effect) {
	// Package zone resolved the path, so a symlink above it is newer than the approval.
	if e.Type == action.Net || !filepath.IsAbs(e.Path) || zone.Resolve(filepath.Dir(e.Path)) != filepath.Dir(e.Path) {
		return
	}
	if e.Link != "" {
		s.follow(e.Link)
	}
	if e.Type == action.Read {
		s.reveal(e.Path, "approved")
		return
	}
	info, err := os.Lstat(e.Path)
	inPlace := err == nil && (e.Op == action.OpMode || e.Op == action.OpOwner ||
		info.IsDir() && (e.Type == action.Write || e.Contents || e.Unknown || e.Filtered))
	if err == nil && !inPlace && e.Type == action.Write {
		siblings, _ := os.ReadDir(filepath.Dir(e.Path))
		inPlace = len(siblings) > maxSiblings && filepath.Dir(e.Path) != s.home
	}
	s.widen(e.Path, inPlace, "approved")
}

// widen makes a path writable. Making, removing or replacing an entry changes its
// directory, so unless inPlace the nearest one that exists opens too, with its
// other entries as they were.
func (s *spec) widen(path string, inPlace bool, why string) {
	for _, limit := range s.limits {
		if limit.covers(path) {
			return
		}
	}
	s.lifted = append(s.lifted, path)
	if !inPlace || !exists(path) {
		dir := filepath.Dir(path)
		for !exists(dir) {
			dir = filepath.Dir(dir)
		}
		if was := s.at(dir); was.Access != write && !zone.Within(dir, "/proc") && !zone.Within(dir, "/dev") {
			entries, _ := os.ReadDir(dir)
			if was.Access == scratch {
				was.Access = hidden
			}
			if len(entries) <= maxSiblings || was.Access == hidden || dir == s.home {
				for _, e := range entries {
					if sibling := filepath.Join(dir, e.Name()); s.defaults[sibling].Path == "" {
						s.set(sibling, was.Access, was.Why)
					}
				}
			}
			s.set(dir, write, why+", for "+path)
		}
	}
	s.set(path, write, why)
}
