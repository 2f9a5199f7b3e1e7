package pattern

import (
	"slices"
	"strings"
)

// gramSize is the length of the pieces of text by which an Index files rules.
const gramSize = 4

// Index finds a subject's candidates without looking at every rule. Each rule is
// filed under the rarest piece of the text that a match must contain.
type Index struct {
	rules  []*Rule
	byGram map[string][]int
	// unfiled rules need too little text to be filed, and onPaths ones can match from above.
	unfiled, onPaths []int
}

// NewIndex files rules.
func NewIndex(rules []*Rule) *Index {
	x := &Index{rules: rules, byGram: map[string][]int{}}
	uses := map[string]int{}
	for _, r := range rules {
		for _, text := range r.When.required() {
			eachGram(text, func(gram string) { uses[gram]++ })
		}
	}
	for i, r := range rules {
		if len(r.When.Paths) > 0 {
			x.onPaths = append(x.onPaths, i)
		}
		for _, text := range r.When.required() {
			rarest := ""
			eachGram(text, func(gram string) {
				if !strings.Contains(gram, "\x00") && (rarest == "" || uses[gram] <= uses[rarest]) {
					rarest = gram
				}
			})
			if rarest == "" {
				x.unfiled = append(x.unfiled, i)
			} else {
				x.byGram[rarest] = append(x.byGram[rarest], i)
			}
		}
	}
	return x
}

// required lists, for each way in which the condition can match, the texts that
// a subject must then contain, joined by NUL.
func (c *Condition) required() []string {
	if len(c.Pushes) > 0 {
		return []string{""}
	}
	var ways []string
	for _, command := range c.Commands {
		ways = append(ways, strings.Join(command.needles, "\x00"))
	}
	if len(ways) > 0 {
		return ways
	}
	for _, path := range c.Paths {
		ways = append(ways, path.needle)
	}
	for _, host := range c.Hosts {
		ways = append(ways, strings.TrimPrefix(host.Name, "*"))
	}
	if len(ways) > 0 {
		return ways
	}
	return c.toolNeedles
}

func eachGram(text string, visit func(string)) {
	for i := 0; i+gramSize <= len(text); i++ {
		visit(text[i : i+gramSize])
	}
}

// Candidates is the package's Candidates, over the index's rules.
func (x *Index) Candidates(s Subject, trees []string) []*Rule {
	picked := slices.Clone(x.unfiled)
	if len(s.above) > 0 {
		picked = append(picked, x.onPaths...)
	}
	for _, text := range []string{s.tool, s.command, s.paths, s.hosts} {
		for i := 0; i+gramSize <= len(text); i++ {
			if picked = append(picked, x.byGram[text[i:i+gramSize]]...); len(picked) > 2*len(x.rules) {
				return Candidates(x.rules, s, trees) // a long subject repeats itself
			}
		}
	}
	slices.Sort(picked)
	var rules []*Rule
	for _, i := range slices.Compact(picked) {
		rules = append(rules, x.rules[i])
	}
	return Candidates(rules, s, trees)
}
