package omnibox

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	// maxMatches bounds one rule: each match may be a mount, and bwrap takes 9,000 arguments.
	maxMatches = 1000
	// quickSearch is the longest search that a command waits for more than once.
	quickSearch = 3 * time.Millisecond
	// searchShare keeps slow searches, repeated in the background, to a twentieth of the time.
	searchShare = 20
)

// globCache expands rules' patterns without walking a large tree for each command.
type globCache struct {
	mu       sync.Mutex
	searches map[string]*search
}

type search struct {
	running chan struct{} // nil when no search is under way
	matches []string
	err     error
	took    time.Duration
	ended   time.Time
}

// literal returns the one path that a pattern names, if it has no wildcard.
func literal(pattern string) (string, bool) {
	pattern = strings.TrimSuffix(pattern, "/**")
	if _, err := os.Lstat(pattern); err == nil {
		return filepath.Clean(pattern), true // a directory may well be called "[id]"
	}
	var path strings.Builder
	for i := 0; i < len(pattern); i++ {
		if strings.IndexByte("*?[{", pattern[i]) >= 0 {
			return "", false
		}
		if pattern[i] == '\\' && i+1 < len(pattern) {
			i++
		}
		path.WriteByte(pattern[i])
	}
	return filepath.Clean("/" + path.String()), true
}

// expand lists a rule's paths. One that is named outright need not exist.
func (c *globCache) expand(ctx context.Context, rule Rule) ([]string, error) {
	if !filepath.IsAbs(rule.Pattern) {
		return nil, fmt.Errorf("the pattern %q (%s) is not absolute; begin it with /", rule.Pattern, rule.Why)
	}
	if path, ok := literal(rule.Pattern); ok {
		return []string{path}, nil
	}
	matches, err := c.search(ctx, strings.TrimSuffix(rule.Pattern, "/**"))
	if err == nil && len(matches) > maxMatches {
		err = fmt.Errorf("it matches more than %d paths", maxMatches)
	}
	if err != nil {
		return nil, fmt.Errorf("the box cannot apply the pattern %q (%s): %w; name a directory instead", rule.Pattern, rule.Why, err)
	}
	return matches, nil
}

func (c *globCache) search(ctx context.Context, pattern string) ([]string, error) {
	c.mu.Lock()
	if c.searches == nil {
		c.searches = map[string]*search{}
	}
	s := c.searches[pattern]
	if s == nil {
		s = &search{}
		c.searches[pattern] = s
	}
	quick := s.took < quickSearch
	if s.running == nil && (quick || time.Since(s.ended) > searchShare*s.took) {
		s.running = make(chan struct{})
		go c.walk(s, pattern)
	}
	running := s.running
	c.mu.Unlock()

	if quick {
		select {
		case <-running:
		case <-ctx.Done():
			return nil, fmt.Errorf("the search is still running: %w", ctx.Err())
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return s.matches, s.err
}

func (c *globCache) walk(s *search, pattern string) {
	began := time.Now()
	matches, err := doublestar.FilepathGlob(pattern, doublestar.WithNoFollow())
	c.mu.Lock()
	defer c.mu.Unlock()
	close(s.running)
	*s = search{matches: matches, err: err, took: time.Since(began), ended: time.Now()}
}
