package program

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/policyd/policyd/internal/shell/word"
)

var parallelFlags = runnerFlags(`j,P,jobs,max-procs= n,max-args= N,max-replace-args= L= I= a,arg-file=r d,delimiter= C,colsep=
	S,sshlogin= E= s,max-chars= env= nice= header= halt= timeout= retries= delay= load= memfree= block= joblog=w results= tmpdir=
	tagstring= wd,workdir= q,quote dryrun,dry-run pipe V,version h,help`)

// replacement matches {}, {2}, {.}, {/} and their like.
var replacement = regexp.MustCompile(`\{(\d*)(\.|/|//|/\.|#|%)?\}`)

// parallel gives a shell its command once for each combination of its inputs.
func parallel(c *call) {
	if c.Has("--dry-run", "--version", "--help") {
		return
	}
	command, inputs := parallelInputs(c)
	if dir, ok := c.Value("--workdir"); ok {
		c.chdir(dir)
	}
	text := word.Join(command, " ")
	if c.Has("--quote") {
		text = ""
		for _, w := range command {
			text += replacement.ReplaceAllString(singleQuoted(w.Text), "'$0'") + " "
			c.Budget.Spend(len(text))
		}
	}
	if marker, _ := c.Value("-I"); marker.Text != "" && word.Known(text) {
		text = strings.ReplaceAll(text, marker.Text, "{}")
	}
	if c.Has("--pipe") {
		c.script(Run{Script: text})
		return
	}
	if !replacement.MatchString(text) {
		text += " {}"
	}
	c.stdin = word.Stream{}
	jobs := [][]word.Word{nil}
	for _, input := range inputs {
		var longer [][]word.Word
		for _, job := range jobs {
			for _, item := range input {
				c.Budget.Spend(64 * (1 + len(job)))
				longer = append(longer, append(slices.Clip(job), item))
			}
		}
		if len(input) > 0 {
			jobs = longer
		}
	}
	for _, job := range jobs {
		if len(command) == 0 {
			c.script(Run{Script: word.Join(job, " ")})
			continue
		}
		c.script(Run{Script: c.fillIn(text, job), Argv: append([]word.Word{word.Of("parallel")}, job...)})
	}
}

func parallelInputs(c *call) (command []word.Word, inputs [][]word.Word) {
	files := false
	for _, w := range c.operands {
		switch name := strings.TrimSuffix(w.Text, "+"); {
		case name == ":::" || name == "::::":
			inputs, files = append(inputs, nil), name == "::::"
		case len(inputs) == 0:
			command = append(command, w)
		case files:
			c.readFiles(reads, []word.Word{w})
			inputs[len(inputs)-1] = []word.Word{word.Of(word.Opaque.Text)}
		default:
			inputs[len(inputs)-1] = append(inputs[len(inputs)-1], w)
		}
	}
	if len(inputs) == 0 {
		inputs = append(inputs, xargsItems(c, true))
	}
	return command, inputs
}

// fillIn puts a job's words into text. One that is not plain text is named as
// an argument of the script, and one that is cut down as a variable that nothing sets.
func (c *call) fillIn(text string, job []word.Word) string {
	c.Budget.Spend(len(text))
	return replacement.ReplaceAllStringFunc(text, func(marker string) string {
		match := replacement.FindStringSubmatch(marker)
		if match[2] != "" {
			return `./"$PARALLEL_PART"`
		}
		var texts []string
		for i, w := range job {
			c.Budget.Spend(64 + len(w.Text))
			switch n := strconv.Itoa(i + 1); {
			case match[1] != "" && match[1] != n:
			case w.Pattern == "" && word.Known(w.Text):
				texts = append(texts, singleQuoted(w.Text))
			default:
				texts = append(texts, `"${`+n+`}"`)
			}
		}
		return strings.Join(texts, " ")
	})
}

func singleQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
