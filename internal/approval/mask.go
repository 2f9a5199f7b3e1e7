package approval

import (
	"regexp"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/plain"
)

const (
	masked = "***"
	// maxText bounds an act's description, in characters.
	maxText = 500
)

var (
	// announcesSecret matches a word or flag after which a secret may follow.
	announcesSecret = regexp.MustCompile(`(?i)pass|secret|token|key|auth|login|credential`)
	userinfo        = regexp.MustCompile(`^(\w[\w+.-]*://)(?:[^/]*:.*|[^/]*)@|^[^/@]*:[^/@]*@`)
	// valued finds where a value, a query or free text begins.
	valued    = regexp.MustCompile(`(?s)([=?#\s{]).*`)
	longRun   = regexp.MustCompile(`[\w+-]{16,}`)
	plainName = regexp.MustCompile(`^([A-Z]?[a-z]{1,15}\d{0,2}|\d{1,4})?([_-]+([A-Z]?[a-z]{1,15}\d{0,2}|\d{1,4}))*$`)
)

// maskCommand shows a command's name, flags and plain words. Any flag's value may
// be a secret, so none is shown, and neither is the environment.
func maskCommand(c *action.Command) string {
	if c == nil {
		return ""
	}
	words := c.Words
	if c.SureWords != nil {
		words = c.SureWords
	}
	shown := append(slices.Clone(c.Wrappers), c.Program)
	announced := false
	for i, arg := range c.Args {
		switch {
		case strings.HasPrefix(arg, "--"):
			shown = append(shown, maskWord(arg))
		case strings.HasPrefix(arg, "-") && len(arg) > 3:
			shown = append(shown, arg[:2]+masked)
		case strings.HasPrefix(arg, "-"):
			shown = append(shown, arg)
		case announced || i > 0 && c.Args[i-1] == "-p" || !slices.Contains(words, arg):
			shown = append(shown, masked)
		default:
			shown = append(shown, maskWord(arg))
		}
		announced = announced || announcesSecret.MatchString(valued.ReplaceAllString(arg, "")) && !strings.Contains(arg, "/")
	}
	return strings.Join(shown, " ")
}

func maskWord(word string) string {
	word = userinfo.ReplaceAllString(word, "${1}"+masked+"@")
	return maskTokens(valued.ReplaceAllString(word, "${1}"+masked))
}

// maskTokens hides each long run of characters that is not made of ordinary words.
func maskTokens(text string) string {
	return longRun.ReplaceAllStringFunc(text, func(run string) string {
		if plainName.MatchString(run) {
			return run
		}
		return masked
	})
}

func maskEffect(e action.Effect) action.Effect {
	e.Path, e.Link, e.URLPath = maskTokens(e.Path), maskTokens(e.Link), maskTokens(e.URLPath)
	return e
}

// Masked is the ask as it may be sent off the machine or shown on a locked screen.
func (a Ask) Masked(act Act) Ask {
	a.Command, a.Reason, a.Instead, a.Effects = act.Text, maskTokens(a.Reason), maskTokens(a.Instead), slices.Clone(a.Effects)
	for i, e := range a.Effects {
		a.Effects[i] = maskEffect(e)
	}
	return a
}

// describe joins phrases, each once.
func describe(phrases []string) string {
	var kept []string
	for _, phrase := range phrases {
		if phrase != "" && len(kept) < maxText && !slices.Contains(kept, phrase) {
			kept = append(kept, phrase)
		}
	}
	return plain.Clip(strings.Join(kept, "; "), maxText)
}
