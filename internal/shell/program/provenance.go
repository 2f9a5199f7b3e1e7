package program

import (
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/flags"
	"github.com/policyd/policyd/internal/shell/word"
)

// This file follows text that nobody has seen, from the program that fetches
// or decodes it to the one that runs it.

// spread gives each of the names in a key, separated by white space, its own entry.
func spread[T any](rows map[string]T) map[string]T {
	all := map[string]T{}
	for names, r := range rows {
		for name := range strings.FieldsSeq(names) {
			all[name] = r
		}
	}
	return all
}

// A supplier is a program whose output has an origin.
type supplier struct {
	origin word.Origin
	// when, if set, must match one of the words.
	when *regexp.Regexp
	// decode, if set, does the program's work on text without white space.
	decode func(string) ([]byte, error)
}

var decodeFlag = regexp.MustCompile(`^(-[a-zA-Z]*[dD][a-zA-Z]*|--d(e(c.*)?)?|--uncompress)$`)

var suppliers = spread(map[string]supplier{
	"curl wget wget2 fetch http https xh xhs curlie aria2c lwp-request lynx w3m nc ncat netcat socat": {origin: word.Downloaded},

	"gunzip zcat gzcat bunzip2 bzcat unxz xzcat lzcat unzstd zstdcat lz4cat uncompress uudecode rev": {origin: word.Decoded},

	"base32 basenc gzip pigz bzip2 xz lzma zstd lz4 brotli gpg gpg2 age": {origin: word.Decoded, when: decodeFlag},

	"base64 gbase64": {word.Decoded, decodeFlag, func(text string) ([]byte, error) {
		return base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	}},
	"xxd":     {word.Decoded, regexp.MustCompile(`^--?r`), hex.DecodeString},
	"openssl": {origin: word.Decoded, when: regexp.MustCompile(`^-(d|decrypt)$`)},
	// A shift of the alphabet, as in rot13.
	"tr": {origin: word.Decoded, when: regexp.MustCompile(`(?i)[b-z]-za-[a-y]`)},
})

// trace gives the command's output the origins of all that went into it.
func (c *call) trace() {
	o := c.Origin(c.stdin.Text)
	if slices.Contains(c.args, word.Of(PipePath)) {
		o |= c.fileOrigin(PipePath)
	}
	for _, e := range c.Effects {
		if len(c.Trail.origins) > 0 && (e.Type == action.Read || e.Op == action.OpMove) {
			o |= c.Trail.origins[fileKey(e)]
		}
	}
	s, ok := suppliers[c.Command.Program]
	if ok && (s.when == nil || slices.ContainsFunc(c.args, func(w word.Word) bool { return s.when.MatchString(w.Text) })) {
		o |= s.origin
		c.decode(s)
	}
	c.Trail.Saved(c.Effects, o)
	if o != 0 && c.Stdout.Text == word.Opaque.Text {
		c.Stdout.Text = o.Stream().Text
	}
}

// decode works out the output for an input that is known, so that it is judged too.
func (c *call) decode(s supplier) {
	if s.decode == nil || len(c.Effects) > 0 {
		return
	}
	c.Budget.Spend(len(c.stdin.Text))
	plain, err := s.decode(strings.Join(strings.Fields(c.stdin.Text), ""))
	if text := strings.TrimSpace(string(plain)); err == nil && text != "" && word.Known(text) {
		c.Stdout, c.Trail.decoded = word.Literal(string(plain)), append(c.Trail.decoded, text)
	}
}

// runsCodeOf notes that the command runs code of origin o.
func (c *call) runsCodeOf(o word.Origin) {
	for i, trait := range [...]string{action.TraitDownloadedCode, action.TraitDecodedCode} {
		if o&(1<<i) != 0 && !slices.Contains(c.Command.Traits, trait) {
			c.trait(trait)
			c.Wrapper = false
		}
	}
}

// A codeSource says where an interpreter takes its code from: the value of a
// flag spelt "--code", or else its first operand, or else its input. With a
// flag spelt "--other" it runs none of these.
type codeSource = flags.Spec

var codeSources = spread(map[string]codeSource{
	"python pypy":                   flags.New(flags.Leading, "c,code= m,other= W= X= V,version>other"),
	"node nodejs bun tsx ts-node":   flags.New(flags.Leading, "e,p,-pe,eval,print,code= r,require= import= loader= input-type= c,check,v,version,other"),
	"deno":                          flags.New(0, "c,config= ext="),
	"perl":                          flags.New(flags.Leading, "e,E,code= I= M=? m=? i=? F=? c,v,other"),
	"ruby":                          flags.New(flags.Leading, "e,code= I= r= C= i=? F=? c,version,other"),
	"php":                           flags.New(flags.Leading, "r,R,code= d= c= l,v,other"),
	"lua luajit Rscript osascript":  flags.New(flags.Leading, "e,code= l="),
	"fish csh tcsh nu xonsh elvish": flags.New(flags.Leading, "c,command,code="),
	"pwsh powershell":               flags.New(flags.Leading, "c,-Command,code= -NoProfile -File"),
	"tclsh julia":                   flags.New(flags.Leading, "e,code="),
})

// evaluates matches a one-liner that makes code of its input.
var evaluates = regexp.MustCompile(`(^|[^.\w])(eval|exec)\b`)

// traceInterpreter tells an interpreter's code from its data.
func (c *call) traceInterpreter() {
	name := strings.TrimRight(c.Command.Program, "0123456789.")
	spec, ok := codeSources[name]
	if !ok {
		return
	}
	var p flags.Parsed
	spec.Parse(&p, c.args)
	code, input := p.Values("--code"), c.Origin(c.stdin.Text)
	if len(p.Words) > 1 && (name == "deno" || name == "bun") {
		switch p.Words[0].Text {
		case "run":
			p.Words = p.Words[1:]
		case "eval":
			code = p.Words[1:2]
		}
	}
	for _, w := range code {
		c.runsCodeOf(c.Origin(w.Text))
		if input != 0 && (w.Text == "-" || evaluates.MatchString(w.Text)) {
			c.runsCodeOf(input)
		}
	}
	switch {
	case len(code) > 0 || p.Has("--other"):
	case len(p.Words) == 0 || p.Words[0].Text == "-" || slices.Contains(stdinPaths, p.Words[0].Text) || name == "php" && p.Has("--"):
		c.runsCodeOf(input)
	default:
		c.runsCodeOf(c.fileOrigin(p.Words[0].Text))
	}
}

// traceName covers a program that is itself a download, or whose name is one.
func (c *call) traceName(argv []word.Word) {
	name := argv[0].Text
	if strings.Contains(name, "/") {
		c.runsCodeOf(c.fileOrigin(name))
	}
	if base := name[strings.LastIndexByte(name, '/')+1:]; strings.HasPrefix(base, word.Mark) {
		c.runsCodeOf(word.OriginOf(base))
	}
	if len(c.Trail.decoded) > 0 {
		line := word.Join(argv, " ")
		c.Budget.Spend(len(c.Trail.decoded))
		if slices.ContainsFunc(c.Trail.decoded, func(text string) bool { return strings.HasPrefix(line+" ", text+" ") }) {
			c.runsCodeOf(word.Decoded)
		}
	}
}
