// Package query tells whether text given to a database client destroys data.
// Comments and string literals never count.
package query

import (
	"slices"
	"strings"
)

// Dialect is the language of a client.
type Dialect uint8

// The dialects.
const (
	SQL   Dialect = iota
	MySQL         // also has # comments and backslash escapes, and runs /*! comments */
	Mongo
	Redis
)

// Destroys reports whether text drops or empties a store of data.
func Destroys(dialect Dialect, text string) bool {
	if dialect == Redis {
		for line := range strings.Lines(strings.ToLower(text)) {
			if words := strings.Fields(line); len(words) > 0 && (words[0] == "flushall" || words[0] == "flushdb" ||
				words[0] == "eval" && (strings.Contains(line, "flushall") || strings.Contains(line, "flushdb"))) {
				return true
			}
		}
		return false
	}
	tokens := tokenize(dialect, strings.ToLower(text))
	if dialect == Mongo {
		code := strings.Join(tokens, "")
		return slices.ContainsFunc(mongoCalls, func(call string) bool { return strings.Contains(code, call) })
	}
	for len(tokens) > 0 {
		end := slices.Index(tokens, ";")
		if end < 0 {
			end = len(tokens)
		}
		if destroys(tokens[:end]) {
			return true
		}
		tokens = tokens[min(end+1, len(tokens)):]
	}
	return false
}

var mongoCalls = []string{".dropdatabase(", "{dropdatabase:", ".drop(", ".deletemany({})", ".deletemany()", ".remove({})", ".updatemany({},"}

// rebuilt are the things after DROP that hold no data.
var rebuilt = []string{"index", "constraint", "default", "not", "trigger", "view", "function", "procedure", "policy", "temporary", "foreign", "primary", "key", "check"}

func destroys(statement []string) bool {
	if len(statement) == 0 || statement[0] == "explain" && !slices.Contains(statement, "analyze") {
		return false
	}
	// unbounded holds, for each open parenthesis, whether a change still lacks its WHERE.
	unbounded, before := []bool{false}, ""
	for i, token := range statement {
		depth, rest := len(unbounded)-1, statement[i+1:]
		starts := slices.Contains([]string{"", "(", ")", "begin", "analyze", "then", "go"}, before) && len(rest) > 0 && rest[0] != "("
		switch {
		case token == "(":
			unbounded = append(unbounded, false)
		case token == ")" && depth > 0:
			if unbounded[depth] {
				return true
			}
			unbounded = unbounded[:depth]
		case token == "drop" && len(rest) > 0 && (starts || statement[0] == "alter" || statement[0] == "if") && !slices.Contains(rebuilt, rest[0]),
			token == "truncate" && starts:
			return true
		case starts && (token == "delete" || token == "update") && statement[0] != "merge":
			unbounded[depth] = true
		case token == "where" && !alwaysTrue(rest), token == "limit":
			unbounded[depth] = false
		}
		before = token
	}
	return slices.Contains(unbounded, true)
}

func alwaysTrue(condition []string) bool {
	return len(condition) <= 3 && slices.Contains([]string{"true", "1", "1=1"}, strings.Join(condition, ""))
}

// tokenize gives words and single marks. A quoted stretch becomes its quote,
// and a line for the client itself (\c, .mode) ends the statement.
func tokenize(dialect Dialect, text string) []string {
	var tokens []string
	for text != "" {
		c, n := text[0], 1
		fresh := len(tokens) == 0 || tokens[len(tokens)-1] == ";"
		switch {
		case c == ' ' || c == '\t' || c == '\n' || c == '\r':
		case dialect == MySQL && strings.HasPrefix(text, "/*!"):
			n = len(text) - len(strings.TrimLeft(text[3:], "0123456789"))
		case strings.HasPrefix(text, "/*"):
			n = through(text, "*/")
		case dialect == Mongo && strings.HasPrefix(text, "//"), dialect != Mongo && strings.HasPrefix(text, "--"), dialect == MySQL && c == '#':
			n = through(text, "\n")
		case dialect != Mongo && (c == '\\' || c == '.' && fresh):
			n, tokens = through(text, "\n"), append(tokens, ";")
		case c == '\'' || c == '"' || c == '`':
			for ; n < len(text) && text[n] != c; n++ {
				if text[n] == '\\' && dialect != SQL {
					n++
				}
			}
			n, tokens = min(n+1, len(text)), append(tokens, text[:1])
		default:
			for inWord(c) && n < len(text) && inWord(text[n]) {
				n++
			}
			tokens = append(tokens, text[:n])
		}
		text = text[n:]
	}
	return tokens
}

func through(text, end string) int {
	if i := strings.Index(text, end); i >= 0 {
		return i + len(end)
	}
	return len(text)
}

func inWord(c byte) bool {
	return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '_' || c >= 0x80
}
