package program

import (
	"path"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/word"
)

// A Trail is what the commands of a line have left behind for later ones. It
// only grows: since any command may fail, nothing is sure to be undone.
type Trail struct {
	// origins is keyed by the path of a file, and links by the path of a symlink.
	origins map[string]word.Origin
	links   map[string][]string
	// decoded holds the texts that could be decoded, and so have no hole to mark.
	decoded []string
}

// maxHops is the number of symlinks after which Linux gives up on a path.
const maxHops = 40

// Origin is where text came from.
func (p Place) Origin(text string) word.Origin {
	o := word.OriginOf(text)
	for _, decoded := range p.Trail.decoded {
		p.Budget.Spend(1 + len(text))
		if strings.Contains(text, decoded) {
			return o | word.Decoded
		}
	}
	return o
}

// fileOrigin is where the contents of a file came from.
func (p Place) fileOrigin(name string) word.Origin {
	if name == PipePath {
		return p.Origin(p.Substituted.Text)
	}
	if len(p.Trail.origins) == 0 {
		return 0
	}
	var o word.Origin
	for _, e := range p.Followed(p.Touch(nil, reads, word.Of(name))) {
		o |= p.Trail.origins[fileKey(e)]
	}
	return o
}

// fileKey takes all unknown files in one directory for the same.
func fileKey(e action.Effect) string {
	if e.Unknown {
		return e.Path + word.Mark
	}
	return path.Clean(e.Path)
}

// Saved notes that the files which effects write hold text of origin o.
func (t *Trail) Saved(effects []action.Effect, o word.Origin) {
	if o == 0 {
		return
	}
	if t.origins == nil {
		t.origins = map[string]word.Origin{}
	}
	for _, e := range effects {
		if e.Type == action.Write && e.Op == "" && !strings.HasPrefix(e.Path, "/dev/null") {
			t.origins[fileKey(e)] |= o
		}
	}
}

// Input is the stream that reading a file gives.
func (p Place) Input(name string) word.Stream {
	if name == PipePath {
		return p.Substituted
	}
	if o := p.fileOrigin(name); o != 0 {
		return o.Stream()
	}
	return word.Stream{}
}

// Followed is effects, and the same again wherever a link made in the line leads them.
func (p Place) Followed(effects []action.Effect) []action.Effect {
	if len(p.Trail.links) == 0 {
		return effects
	}
	effects = slices.Clip(effects)
	for start, hops := 0, 0; start < len(effects) && hops < maxHops; hops++ {
		fresh := effects[start:]
		start = len(effects)
		for _, e := range fresh {
			effects = p.follow(effects, e)
		}
	}
	return effects
}

// follow appends e as it is after the first link in its path.
func (p Place) follow(effects []action.Effect, e action.Effect) []action.Effect {
	for end := 1; end <= len(e.Path); end++ {
		if end < len(e.Path) && e.Path[end] != '/' || end == len(e.Path) && e.NoFollow && !e.Unknown {
			continue
		}
		p.Budget.Spend(end)
		targets, rest := p.Trail.links[path.Clean(e.Path[:end])], e.Path[end:]
		for _, target := range targets {
			p.Budget.Spend(256 + len(target) + len(rest))
			led := e
			if e.Glob {
				target = word.Escape(target)
			}
			if led.Path = target; rest != "" {
				led.Path = strings.TrimSuffix(target, "/") + rest
			}
			if !word.Known(led.Path) {
				led.Unknown, led.Glob, led.Path = true, false, leadingDir(led.Path)
			}
			effects = append(effects, led)
		}
		if len(targets) > 0 {
			break
		}
	}
	return effects
}

// noteLinks records the symlinks that ln or cp makes, given the effects of making them.
func (c *call) noteLinks(made []action.Effect) {
	if !c.Has("--symbolic", "--symbolic-link") {
		return
	}
	sources := c.operands
	if len(sources) > 1 && !c.Has("--target-directory") {
		sources = sources[:len(sources)-1]
	}
	if c.Trail.links == nil {
		c.Trail.links = map[string][]string{}
	}
	for _, e := range made {
		if e.Type != action.Write || e.Unknown || e.Glob {
			continue
		}
		name := path.Clean(e.Path)
		for _, source := range sources {
			c.Budget.Spend(16 + len(c.Trail.links[name]))
			if len(sources) > 1 && path.Base(source.Text) != path.Base(name) {
				continue
			}
			seen := c.Place
			if !c.Has("--relative") {
				seen.Dir = path.Dir(name)
			}
			if target := seen.Abs(source.Vague()); target != name && !slices.Contains(c.Trail.links[name], target) {
				c.Trail.links[name] = append(c.Trail.links[name], target)
			}
		}
	}
}

// runLinked runs the program behind a link that the line has made.
func (c *call) runLinked(argv []word.Word) {
	if len(c.Trail.links) == 0 || !strings.Contains(argv[0].Text, "/") {
		return
	}
	for _, target := range c.Trail.links[path.Clean(c.Abs(argv[0].Text))] {
		c.Runs = append(c.Runs, Run{Argv: slices.Concat([]word.Word{word.Of(target)}, c.args), Dir: c.Dir, Stdin: c.stdin})
	}
}
