// Package snippet finds the plain uses of files and commands in code that is
// given to an interpreter. It reports only calls whose targets the text shows:
// the box covers the rest, as it does a script file.
package snippet

import (
	"path"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/shell/word"
)

// Language is the language of a snippet.
type Language uint8

// The languages.
const (
	Python Language = 1 << iota
	JavaScript
	Perl
	Ruby
	PHP
	Awk
)

// Kind says what a Use does.
type Kind uint8

// The kinds of use.
const (
	Read Kind = iota
	Write
	Delete
	DeleteTree
	Move        // Words[0] goes to another name
	Chdir       // later uses start from Words[0]
	Shell       // Words[0] is shell text
	Exec        // Words are a command's
	ForkBomb    // it forks in a loop that has no end
	UnknownCode // awk runs text that comes from its input
	opening     // Read or Write, by the mode
	copying
	evaluating
)

// Use is one thing that a snippet does.
type Use struct {
	Kind  Kind
	Words []string
}

// A function is known by its last name, since modules are imported under any.
type function struct {
	kind Kind
	in   Language
	// of lists the owners under which alone a common name counts.
	of string
}

var functions = func() map[string][]function {
	all := map[string][]function{}
	for _, row := range []struct {
		names string
		function
	}{
		{"rmtree remove_tree rm_rf rm_r remove_dir remove_entry remove_entry_secure", function{DeleteTree, Python | Perl | Ruby, ""}},
		{"rimraf rimrafSync emptyDir emptyDirSync", function{DeleteTree, JavaScript, ""}},
		{"remove removeSync", function{DeleteTree, JavaScript, "fs fse"}},
		{"rm rmSync rmdir rmdirSync unlink unlinkSync rm_f", function{Delete, ^Awk, ""}},
		{"remove removeSync delete", function{Delete, ^Awk, "os Deno File FileUtils"}},
		{"rename renameSync replace move mv", function{Move, ^Awk, "os shutil fs promises Deno File FileUtils"}},
		{"rename", function{Move, Perl | PHP, ""}},
		{"copy copy2 copyfile cp cpSync copyFile copyFileSync", function{copying, ^Awk, "shutil fs promises Deno FileUtils"}},
		{"open", function{opening, ^Awk, "- io os codecs fs promises File"}},
		{"openSync fopen", function{opening, JavaScript | PHP, ""}},
		{"readFile readFileSync createReadStream readTextFile readTextFileSync", function{Read, JavaScript, ""}},
		{"file_get_contents readfile read_file", function{Read, PHP | Perl, ""}},
		{"read readlines binread foreach file", function{Read, Ruby | JavaScript, "File IO Bun"}},
		{"writeFile writeFileSync appendFile appendFileSync createWriteStream writeTextFile writeTextFileSync", function{Write, JavaScript, ""}},
		{"file_put_contents write_file", function{Write, PHP | Perl, ""}},
		{"write binwrite truncate truncateSync", function{Write, ^Awk, "File IO Bun os fs"}},
		{"sync", function{DeleteTree, JavaScript, "rimraf"}},
		{"exec eval", function{evaluating, Python, "-"}},
		{"eval", function{evaluating, ^Awk, "-"}},
		{"chdir", function{Chdir, ^Awk, ""}},
		{"system popen Popen check_call check_output getoutput getstatusoutput", function{Shell, ^JavaScript, ""}},
		{"run call", function{Shell, Python, "subprocess sp"}},
		{"exec spawn shell_exec passthru proc_open capture2 capture3", function{Shell, Perl | Ruby | PHP, ""}},
		{"execSync execFile execFileSync spawn spawnSync", function{Shell, JavaScript, ""}},
		{"exec", function{Shell, JavaScript, "- child_process childProcess cp"}},
	} {
		for name := range strings.FieldsSeq(row.names) {
			all[name] = append(all[name], row.function)
		}
	}
	return all
}()

// pathMethods act on the path object that they are called on.
var pathMethods = map[string]Kind{
	"read_text": Read, "read_bytes": Read, "write_text": Write, "write_bytes": Write, "unlink": Delete, "rmtree": DeleteTree, "open": opening,
}

type scanner struct {
	lang      Language
	home      string
	budget    *word.Budget
	tokens    []token
	variables map[string]string
	uses      []Use
	// bareSubprocess is set once that module's functions may go without its name.
	bareSubprocess bool
}

// Scan lists what text does, in order. Holes in text stay holes.
func Scan(lang Language, text, home string, budget *word.Budget) []Use {
	budget.Spend(len(text))
	s := scanner{lang: lang, home: home, budget: budget, tokens: tokenize(lang, text), variables: map[string]string{}}
	for i, t := range s.tokens {
		switch {
		case t.class == command:
			s.run([]string{s.filled(t)})
		case lang == Awk && t.class == literal:
			s.awkRedirect(i)
		case t.class != name:
		case t.text == "for":
			delete(s.variables, s.at(i+1).text)
		case t.text == "fork" && s.forksForever(i):
			s.uses = append(s.uses, Use{Kind: ForkBomb})
		case t.text == "from" && s.at(i+1).text == "subprocess":
			s.bareSubprocess = true
		case s.at(i+1).is("=") && !s.at(i+2).is("="):
			s.assign(i)
		default:
			s.call(i)
		}
	}
	return s.uses
}

func (s *scanner) at(i int) token { return at(s.tokens, i) }

// forksForever reports whether the fork at i is all that an endless loop does.
func (s *scanner) forksForever(i int) bool {
	names := func(from, to int) string {
		var text string
		for j := from; j < to; j++ {
			if t := s.at(j); t.class == name && t.text != "os" && t.text != "do" || t.is("=") {
				text += " " + t.text
			}
		}
		return text
	}
	before, after := names(i-7, i), names(i+1, i+5)
	if strings.HasPrefix(after, " while fork") || strings.HasPrefix(after, " while 1") {
		return true
	}
	endless := slices.ContainsFunc([]string{" while True", " while true", " while 1", " loop"}, func(loop string) bool { return strings.HasSuffix(before, loop) })
	return endless && (after == "" || after == " end")
}

func (s *scanner) assign(i int) {
	// A keyword argument or a property is no variable.
	if before := s.at(i - 1); before.is("(") || before.is(",") || before.is(".") {
		return
	}
	text := unknown
	if items, _ := list(s.tokens[i+2:], true); len(items) > 0 {
		text = s.value(items[0])
	}
	s.variables[s.tokens[i].text] = text
}

// owner is the name before the dot: "fs" for fs.rm and for require("node:fs").rm, and "-" for none.
func (s *scanner) owner(i int) string {
	switch called := s.tokens[i].text; {
	case s.bareSubprocess && (called == "run" || called == "call") && !s.at(i-1).is("."):
		return "subprocess"
	case !s.at(i - 1).is("."):
		return "-"
	case s.at(i - 2).is(")"):
		return strings.TrimPrefix(s.at(i-3).text, "node:")
	}
	return s.at(i - 2).text
}

func (s *scanner) arguments(i int) [][]token {
	var args [][]token
	if s.at(i + 1).is("(") {
		args, _ = list(s.tokens[i+2:], false)
	} else if s.lang&(Perl|Ruby) != 0 {
		args, _ = list(s.tokens[i+1:], true)
	}
	return args
}

func (s *scanner) call(i int) {
	called := s.tokens[i].text
	if kind, ok := pathMethods[called]; ok && s.at(i-1).is(".") {
		if receiver := s.receiver(i - 1); word.Known(receiver) {
			s.use(kind, append([][]token{{{class: literal, text: receiver}}}, s.arguments(i)...))
			return
		}
	}
	for _, f := range functions[called] {
		if f.in&s.lang != 0 && (f.of == "" || slices.Contains(strings.Fields(f.of), s.owner(i))) {
			if args := s.arguments(i); len(args) > 0 {
				s.use(f.kind, args)
			}
			return
		}
	}
}

// receiver is the value of the term that ends before the dot at end.
func (s *scanner) receiver(end int) string {
	start, depth := end, 0
	for ; start > max(0, end-reach); start-- {
		t := s.tokens[start-1]
		if t.closes() {
			depth++
			continue
		}
		if depth == 0 && (t.class == mark && !t.is(".") || t.text == "with" || t.text == "in" || t.text == "return") {
			break
		}
		if t.opens() {
			depth--
		}
	}
	return s.value(s.tokens[start:end])
}

func (s *scanner) add(kind Kind, arg []token) {
	if text := s.value(arg); word.Known(text) && text != "" {
		s.uses = append(s.uses, Use{kind, []string{text}})
	} else if kind == Chdir {
		s.uses = append(s.uses, Use{kind, []string{unknown}})
	}
}

func (s *scanner) use(kind Kind, args [][]token) {
	if keyword := at(args[0], 0).text; at(args[0], 1).is("=") && (keyword == "path" || keyword == "file" || keyword == "args") {
		args[0] = args[0][2:]
	}
	switch kind {
	case evaluating:
		s.uses = append(s.uses, Scan(s.lang, s.value(args[0]), s.home, s.budget)...)
	case Shell:
		s.run(s.commandWords(args))
	case opening:
		s.open(args)
	case Move, copying:
		if kind == copying {
			kind = Read
		}
		if len(args) > 1 {
			s.add(kind, args[0])
			s.add(Write, args[1])
		}
	case Delete:
		if len(args) > 1 && slices.ContainsFunc(args[1], func(t token) bool { return t.text == "recursive" }) {
			kind = DeleteTree
		}
		s.add(kind, args[0])
	default:
		s.add(kind, args[0])
	}
}

func (s *scanner) open(args [][]token) {
	if s.lang == Perl && len(args) > 1 {
		mode := strings.TrimSpace(s.value(args[1]))
		file := []token{{class: literal, text: strings.TrimLeft(mode, "+<> ")}}
		if len(args) > 2 {
			file = args[2]
		}
		switch {
		case strings.Contains(mode, "|"):
			s.run([]string{strings.Trim(s.value(file), "|")})
		case strings.ContainsAny(mode, ">+"):
			s.add(Write, file)
		default:
			s.add(Read, file)
		}
		return
	}
	kind := Read
	for _, arg := range args[1:] {
		if slices.ContainsFunc(arg, isWritingMode) {
			kind = Write
		}
	}
	s.add(kind, args[0])
}

func isWritingMode(t token) bool {
	if t.class == literal {
		return strings.Trim(t.text, "rwaxbt+") == "" && strings.ContainsAny(t.text, "wax+")
	}
	return t.text == "O_WRONLY" || t.text == "O_RDWR"
}

// commandWords flattens run(["a", "b"]), spawn("a", ["b"]) and system("a", "b").
func (s *scanner) commandWords(args [][]token) []string {
	var words []string
	for i, arg := range args {
		switch {
		case at(arg, 0).is("["):
			items, _ := list(arg[1:], false)
			for _, item := range items {
				words = append(words, s.value(item))
			}
			return words
		case i == 0 || s.lang&(Perl|Ruby) != 0 && len(arg) == 1:
			words = append(words, s.value(arg))
		}
	}
	return words
}

func (s *scanner) run(words []string) {
	switch {
	case len(words) == 0:
	case s.lang == Awk && strings.HasPrefix(words[0], word.Mark):
		s.uses = append(s.uses, Use{Kind: UnknownCode})
	case slices.ContainsFunc(words, func(w string) bool { return !word.Known(w) }):
	case len(words) == 1:
		s.uses = append(s.uses, Use{Shell, words})
	default:
		s.uses = append(s.uses, Use{Exec, words})
	}
}

// awkRedirect looks at a string that may be a command in a pipe, or a file after "<" or ">".
func (s *scanner) awkRedirect(i int) {
	text, before := s.tokens[i].text, s.at(i-1)
	switch {
	case before.is("|") && !s.at(i-2).is("|"), s.at(i+1).is("|") && s.at(i+2).text == "getline":
		s.run([]string{text})
	case before.is("<") && (s.at(i-2).text == "getline" || s.at(i-3).text == "getline"):
		s.add(Read, s.tokens[i:i+1])
	// Only the grammar tells a redirect from a comparison, so a string must look like a path.
	case before.is(">") && path.IsAbs(text):
		s.add(Write, s.tokens[i:i+1])
	}
}
