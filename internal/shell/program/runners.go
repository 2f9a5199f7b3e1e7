package program

import (
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/shell/flags"
	"github.com/policyd/policyd/internal/shell/word"
)

// A runner is a form of a package manager or version manager that runs the
// command in its words. Its other forms are left to its row.
type runner struct {
	// flags stand before or after the verb. One spelt "--chdir" names the
	// directory, "--call" gives shell text, and "--shell" makes the words shell text.
	flags flags.Spec
	// verbs are the words that make it a runner, or none if it always is one.
	verbs []string
	// keeps is the number of operands that come before the command.
	keeps int
	// dashes says that the command comes after a "--", if there is one.
	dashes bool
	// bare says that one of nodeTools needs no verb.
	bare bool
}

// Package managers, with the flags whose values could be taken for a subcommand.
var managers = table{
	"npm":                 {subcommands: table{}, flags: exact(managerFlags + "w,workspace= C,prefix= cache= userconfig=")},
	"pnpm":                {subcommands: table{}, flags: exact(managerFlags + "F,filter= C,dir= reporter= r,recursive w,workspace-root")},
	"yarn":                {subcommands: table{}, flags: exact(managerFlags + "cwd= F,filter=")},
	"uv poetry pdm hatch": {subcommands: table{}, flags: exact("h,help dry-run C,directory= project= cache-dir= config-file= color=")},
}

const managerFlags = "h,help dry-run registry= loglevel= tag= access= otp= "

func runnerFlags(table string) flags.Spec { return flags.New(flags.Leading, table) }

var (
	npmFlags = runnerFlags("p,package= c,call= w,workspace= prefix= registry= cache= loglevel= userconfig= node-options=")
	uvFlags  = runnerFlags(`directory,chdir= project= p,python= w,with= with-editable= with-requirements= from= package= extra= group=
		only-group= no-group= no-extra= env-file= index= default-index= i,index-url= extra-index-url= cache-dir= config-file= color=`)
)

var runners = spread(map[string]runner{
	"npx pnpx bunx": {flags: npmFlags},
	"npm":           {flags: npmFlags, verbs: []string{"exec", "x"}},
	"pnpm": {
		flags: runnerFlags("C,dir,chdir= F,filter= package= c,shell-mode,shell reporter= resume-from= workspace-concurrency="),
		verbs: []string{"exec", "dlx"}, bare: true,
	},
	"yarn": {flags: runnerFlags("cwd,chdir= p,package="), verbs: []string{"exec", "dlx"}, bare: true},
	"bun":  {flags: runnerFlags("cwd,chdir= p,package= F,filter="), verbs: []string{"x"}, bare: true},
	"uv":   {flags: uvFlags, verbs: []string{"run", "tool run"}},
	"uvx":  {flags: uvFlags},

	"poetry":                   {flags: runnerFlags("C,directory,chdir= P,project="), verbs: []string{"run"}},
	"pipenv pdm hatch rye":     {flags: runnerFlags("p,project= e,env= python="), verbs: []string{"run"}},
	"pipx":                     {flags: runnerFlags("spec= python= pip-args= i,index-url="), verbs: []string{"run"}},
	"pixi":                     {flags: runnerFlags("e,environment= manifest-path="), verbs: []string{"run", "exec"}},
	"conda mamba micromamba":   {flags: runnerFlags("n,name= p,prefix= cwd,chdir="), verbs: []string{"run"}},
	"bundle bundler":           {flags: runnerFlags("gemfile="), verbs: []string{"exec"}},
	"rbenv pyenv nodenv asdf":  {flags: runnerFlags(""), verbs: []string{"exec"}},
	"composer opam cabal fnm":  {flags: runnerFlags("d,working-dir,chdir= switch= using="), verbs: []string{"exec"}},
	"direnv":                   {flags: runnerFlags(""), verbs: []string{"exec"}, keeps: 1},
	"rustup":                   {flags: runnerFlags(""), verbs: []string{"run"}, keeps: 1},
	"mise rtx":                 {flags: runnerFlags("C,cd,chdir= c,command,call="), verbs: []string{"exec", "x"}, dashes: true},
	"aws-vault":                {flags: runnerFlags(""), verbs: []string{"exec"}, keeps: 1, dashes: true},
	"doppler op infisical":     {flags: runnerFlags("command,call= p,project= c,config= env= env-file="), verbs: []string{"run"}, dashes: true},
	"dotenvx volta devbox":     {flags: runnerFlags("f,env-file= e,env= node= npm="), verbs: []string{"run"}, dashes: true},
	"dotenv dotenv-cli":        {flags: runnerFlags("e= f= v= c="), dashes: true},
	"cross-env corepack xcrun": {flags: runnerFlags("-sdk,sdk= toolchain=")},
})

// nodeTools are run by "yarn NAME", where any other name may be a script's or
// one of yarn's own commands.
var nodeTools = strings.Fields(`prisma drizzle-kit sequelize sequelize-cli knex typeorm mikro-orm supabase dbmate rimraf del-cli shx
	wrangler vercel netlify firebase serverless sls cdk sst lerna changeset vsce dotenv cross-env`)

var pythonFlags = runnerFlags("c= m= W= X=")

// unwrapRunner has the command that a runner is given stand in for it.
func (c *call) unwrapRunner() {
	name := c.Command.Program
	if len(c.Runs) > 0 {
		return
	}
	if strings.TrimRight(name, "0123456789.") == "python" {
		c.unwrapModule()
		return
	}
	r, ok := runners[name]
	if !ok {
		return
	}
	var p flags.Parsed
	rest := func(words []word.Word) []word.Word {
		p.Words = nil
		r.flags.Parse(&p, words)
		return p.Words
	}
	argv := rest(c.args)
	if name == "yarn" && len(argv) > 2 && argv[0].Text == "workspace" {
		argv = rest(argv[2:])
	}
	if len(r.verbs) > 0 {
		verb := slices.IndexFunc(r.verbs, func(verb string) bool { return verb == word.Join(argv[:min(len(argv), wordCount(verb))], " ") })
		if verb >= 0 {
			name, argv = name+" "+r.verbs[verb], rest(argv[wordCount(r.verbs[verb]):])
		} else {
			if len(argv) > 1 && argv[0].Text == "run" {
				argv = rest(argv[1:])
			}
			if !r.bare || len(argv) == 0 || !slices.Contains(nodeTools, argv[0].Text) {
				return
			}
		}
	}
	if i := slices.Index(argv, word.Of("--")); i >= 0 && r.dashes && !p.Has("--") {
		argv = argv[i+1:]
	} else {
		argv = from(argv, r.keeps)
	}
	c.runAs(name, &p, argv)
}

func wordCount(text string) int { return strings.Count(text, " ") + 1 }

func (c *call) runAs(name string, p *flags.Parsed, argv []word.Word) {
	own := c.Dir
	if dir, ok := p.Value("--chdir"); ok {
		c.chdir(dir)
	}
	switch script, ok := p.Value("--call"); {
	case ok:
		c.script(Run{Script: script.Text})
	case p.Has("--shell"), len(argv) == 1 && strings.Contains(argv[0].Text, " "):
		c.script(Run{Script: word.Join(argv, " ")})
	case len(argv) > 0:
		c.wrap(assigning(slices.Concat([]word.Word{unversioned(argv[0])}, argv[1:])))
	}
	c.Dir, c.As = own, name
}

// unversioned is prisma for prisma@5, and ruff for ruff==0.6.
func unversioned(w word.Word) word.Word {
	name, _, _ := strings.Cut(w.Text, "==")
	if at := strings.LastIndexByte(name, '@'); at > 0 && !strings.Contains(name[at:], "/") && !IsAssignment(name) {
		name = name[:at]
	}
	if name == w.Text || IsAssignment(name) {
		return w
	}
	return word.Of(name)
}

// unwrapModule reads "python -m NAME", after which every word is the module's.
func (c *call) unwrapModule() {
	i := slices.IndexFunc(c.args, func(w word.Word) bool {
		return strings.HasPrefix(w.Text, "-") && strings.HasPrefix(strings.TrimLeft(w.Text[1:], "bBdEiIOPqsSuv"), "m")
	})
	if i < 0 {
		return
	}
	end := i + 1
	if strings.IndexByte(c.args[i].Text, 'm') == len(c.args[i].Text)-1 {
		end = min(end+1, len(c.args))
	}
	var p flags.Parsed
	pythonFlags.Parse(&p, c.args[:end])
	if module, ok := p.Value("-m"); ok && len(p.Words) == 0 && !p.Has("-c") {
		if module.Text == "django" { // the usual name of this module's program
			module.Text = "django-admin"
		}
		c.wrap(Run{Argv: slices.Concat([]word.Word{module}, c.args[end:])})
		c.As = "python -m"
	}
}
