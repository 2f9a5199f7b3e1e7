package program

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/policyd/policyd/internal/shell/flags"
	"github.com/policyd/policyd/internal/shell/word"
)

// Programs that run the command in their words.
var wrappers = table{
	"sudo": {flags: leading(`A,askpass b,background B,bell C,close-from= D,chdir= E preserve-env=? e,edit g,group= H,set-home
		h,host= i,login K,remove-timestamp k,reset-timestamp l,list n,non-interactive P,preserve-groups p,prompt= R,chroot=
		r,role= S,stdin s,shell t,type= T,command-timeout= U,other-user= u,user= v,validate`), does: sudo},
	"sudoedit": {flags: leading("u,user= g,group="), does: each(writes)},
	"doas":     {flags: leading("a= C= u= n s L"), does: runsAfter(0)},
	"pkexec":   {flags: leading("u,user= keep-cwd disable-internal-agent"), does: runsAfter(0)},
	"su runuser": {
		flags: gnu("session-command,c,command= l,login m,p,preserve-environment s,shell= g,group= G,supp-group= u,user= P,pty"),
		does:  su,
	},
	"env": {
		flags: leading("i,ignore-environment 0,null u,unset= C,chdir= S,split-string= P= a,argv0= v,debug ignore-signal=? default-signal=?"),
		does:  env,
	},
	"nice":                                 {flags: leading("#,n,adjustment="), does: runsAfter(0)},
	"ionice":                               {flags: leading("c,class= n,classdata= t,ignore p,pid P,pgid u,uid"), does: runsUnless(0, "--pid", "--pgid", "--uid")},
	"chrt":                                 {flags: leading("b,batch f,fifo i,idle o,other r,rr p,pid m,max"), does: runsUnless(1, "--pid")},
	"taskset":                              {flags: leading("a,all-tasks c,cpu-list p,pid"), does: runsUnless(1, "--pid")},
	"timeout gtimeout":                     {flags: leading("k,kill-after= s,signal= f,foreground p,preserve-status v,verbose"), does: runsAfter(1)},
	"time":                                 {flags: leading("f,format= o,output=w a,append p,portability v,verbose l"), does: runsAfter(0)},
	"stdbuf":                               {flags: leading("i,input= o,output= e,error="), does: runsAfter(0)},
	"caffeinate":                           {flags: leading("t= w= d i m s u"), does: runsAfter(0)},
	"setsid":                               {flags: leading("c,ctty f,fork w,wait"), does: runsAfter(0)},
	"strace ltrace":                        {flags: leading("o,output=w e= p,attach= s,string-limit= u,user= E,env= P,trace-path= f"), does: runsAfter(0)},
	"parallel":                             {flags: parallelFlags, does: parallel},
	"script":                               {parse: parseScript, does: typescript},
	"run0":                                 {flags: leading("u,user= g,group= D,chdir= setenv= unit= nice="), does: func(c *call) { c.withEnv(c.operands) }},
	"systemd-run":                          {flags: leading("u,unit= p,property= E,setenv= uid= gid= slice= nice= description= working-directory,chdir="), does: func(c *call) { c.withEnv(c.operands) }},
	"systemd-inhibit":                      {flags: leading("what= who= why= mode="), does: runsAfter(0)},
	"unshare":                              {flags: leading("S,setuid= G,setgid= w,wd,chdir= map-user= map-group= propagation="), does: func(c *call) { c.withEnv(c.operands) }},
	"setpriv":                              {flags: leading("reuid= regid= groups= inh-caps= bounding-set="), does: runsAfter(0)},
	"numactl":                              {flags: leading("N,cpunodebind= m,membind= C,physcpubind= i,interleave= p,preferred="), does: runsAfter(0)},
	"xvfb-run":                             {flags: leading("n,server-num= s,server-args= f,auth-file= e,error-file=w w,wait="), does: runsAfter(0)},
	"sshpass":                              {flags: leading("p= f=r d= P="), does: runsAfter(0)},
	"arch":                                 {flags: leading("-arch= -arm64 -arm64e -x86_64"), does: runsAfter(0)},
	"proxychains proxychains4":             {flags: leading("f="), does: runsAfter(0)},
	"gosu su-exec faketime setlock repeat": {flags: leading(""), does: runsAfter(1)},
	"fakeroot eatmydata torsocks prlimit valgrind rlwrap ccache tini dumb-init shx": {flags: leading(""), does: runsAfter(0)},
	"exec": {flags: leading("a= c l"), does: runsAfter(0)},
	"flock": {
		flags: leading("w,wait,timeout= E,conflict-exit-code= s,shared e,x,exclusive u,unlock n,nb,nonblock o,close F,no-fork"),
		does:  flock,
	},
	"watch":                                 {flags: leading("n,interval= d,differences=? q,equexit= x,exec t,no-title b,beep e,errexit g,chgexit c,color"), does: watch},
	"nohup busybox toybox unbuffer chronic": {flags: leading(""), does: runsAfter(0)},
	"command builtin noglob nocorrect":      {flags: flags.New(flags.Leading, "p v V"), does: inShell},
}

// IsAssignment reports whether text has the form NAME=value.
func IsAssignment(text string) bool {
	name, _, ok := strings.Cut(text, "=")
	return ok && syntax.ValidName(name)
}

// wrap has run, if it holds a command, stand in for this one.
func (c *call) wrap(run Run) {
	if len(run.Argv) == 0 && !run.IsScript {
		return
	}
	run.Dir, run.Stdin = c.Dir, c.stdin
	// A command with a trait stays a part, so that rules see the trait.
	c.Wrapper, c.Runs = len(c.Command.Traits) == 0, append(c.Runs, run)
}

// runsAfter is for a wrapper that keeps its first n operands for itself.
func runsAfter(n int) func(*call) { return runsUnless(n) }

func runsUnless(n int, otherJobs ...string) func(*call) {
	return func(c *call) {
		if !c.Has(otherJobs...) {
			c.wrap(Run{Argv: from(c.operands, n)})
		}
	}
}

func inShell(c *call) {
	if c.Has("-v", "-V") {
		which(c)
		return
	}
	c.wrap(Run{Argv: c.operands, InShell: true})
}

// withEnv runs argv after the assignments that lead it, in the --chdir directory.
func (c *call) withEnv(argv []word.Word) {
	if dir, ok := c.Value("--chdir"); ok {
		c.chdir(dir)
	}
	c.wrap(assigning(argv))
}

// assigning is argv with the assignments that lead it taken as such.
func assigning(argv []word.Word) (run Run) {
	for len(argv) > 0 && strings.Contains(word.Lead(argv[0].Text), "=") {
		run.Env, argv = append(run.Env, argv[0].Text), argv[1:]
	}
	run.Argv = argv
	return run
}

func sudo(c *call) {
	switch {
	case c.Has("--edit"):
		c.touch(writes, c.operands...)
	case c.Has("--list", "--validate"):
	case len(c.operands) == 0 && c.Has("--shell", "--login"):
		c.scriptFromStdin(nil)
	default:
		if c.Has("--login") {
			c.Dir = word.Hole("~")
		}
		c.withEnv(c.operands)
	}
}

func su(c *call) {
	if c.Has("--login") || slices.Contains(c.operands, word.Of("-")) {
		c.Dir = word.Hole("~")
	}
	script, given := c.Value("--command")
	switch {
	case given:
		c.script(Run{Script: script.Text})
	case c.Has("--user"):
		c.wrap(Run{Argv: c.operands})
	default:
		c.scriptFromStdin(nil)
	}
}

func env(c *call) {
	argv := c.operands
	if len(argv) > 0 && argv[0].Text == "-" {
		argv = argv[1:]
	}
	split, ok := c.Value("--split-string")
	if !ok {
		c.withEnv(argv)
		return
	}
	if dir, ok := c.Value("--chdir"); ok {
		c.chdir(dir)
	}
	// env splits the string much as a shell would, and reads the words as its own.
	text := "env " + strings.ReplaceAll(split.Text, `\_`, " ") + ` "$@"`
	c.script(Run{Script: text, Argv: append([]word.Word{word.Of("env")}, argv...)})
}

func flock(c *call) {
	if len(c.operands) < 2 {
		return
	}
	c.touch(creates, c.operands[0])
	if flag := c.operands[1].Text; (flag == "-c" || flag == "--command") && len(c.operands) > 2 {
		c.script(Run{Script: c.operands[2].Text})
		return
	}
	c.wrap(Run{Argv: c.operands[1:]})
}

func watch(c *call) {
	if c.Has("--exec") {
		c.wrap(Run{Argv: c.operands})
		return
	}
	c.script(Run{Script: word.Join(c.operands, " ")})
}

var scriptFlags = leading("c,command= T,log-timing=w O,log-out=w I,log-in=w B,log-io=w E,echo= a,append q,quiet e,return f,flush")

// parseScript reads Linux's "script FILE -c TEXT" and macOS's "script FILE COMMAND".
func parseScript(c *call) {
	scriptFlags.Parse(&c.Parsed, c.args)
	if rest := from(c.Words, 1); len(rest) > 0 {
		c.Words = c.Words[:1:1]
		scriptFlags.Parse(&c.Parsed, rest)
	}
}

func typescript(c *call) {
	c.touch(writes, c.operands[:min(1, len(c.operands))]...)
	if text, ok := c.Value("--command"); ok {
		c.script(Run{Script: text.Text})
	} else {
		c.wrap(Run{Argv: from(c.operands, 1)})
	}
}
