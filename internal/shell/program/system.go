package program

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/flags"
	"github.com/policyd/policyd/internal/shell/word"
)

// Programs that act on processes and services, and tools with subcommands.
var system = table{
	"kill":  {parse: parseKill, does: kill},
	"pkill": {parse: signalled(pkillFlags), does: func(c *call) { c.signalsAll(c.selectsAll()) }},
	"killall": {parse: signalled(gnu(`s,signal= u,user= m,r,regexp e,exact I,ignore-case g,process-group i,interactive
		l,list q,quiet v,verbose w,wait o,older-than= y,younger-than=`)), does: killall},
	"pgrep pidof": {flags: pkillFlags, does: pgrep},
	"ps":          {does: ps},
	"userdel deluser": {flags: exact("r,remove-home,remove"), does: func(c *call) {
		if c.Has("--remove") && len(c.operands) > 0 {
			c.touch(recursive(deletes, true), word.Of(path.Dir(c.Home)+"/"+c.operands[0].Text))
		}
	}},
	"killall5": {parse: signalled(exact("o=")), does: func(c *call) { c.signalsAll(true) }},
	"systemctl": {subcommands: table{}, flags: exact(`user system global now f,force a,all q,quiet l,full no-pager no-block dry-run
		H,host= M,machine= t,type= p,property= s,signal= n,lines= o,output= state= root= job-mode= kill-whom= when= message=`)},
	"shutdown":             {flags: gnu("H,halt P,poweroff r,reboot h k c,cancel no-wall show")},
	"reboot halt poweroff": {flags: gnu("halt p,poweroff reboot f,force w,wtmp-only d,no-wtmp n,no-sync no-wall")},
	"init telinit":         {flags: gnu("t= e= no-wall")},
	"policyd": {flags: flags.New(flags.Leading, "home= h,help"), subcommands: table{
		"run":     {flags: flags.New(flags.Leading, "home= h,help session= outside"), does: policydRun},
		"check":   {flags: exact("home= h,help json cwd= batch input")},
		"approve": {flags: exact("home= h,help json for=")},
		"log":     {flags: exact("home= h,help json format= limit= events")},
		others:    {flags: exact("home= h,help json managed yes")},
	}},
	"launchctl loginctl brew apt apt-get dnf pip pip3 go": {subcommands: table{}},
}

// policydRun is a wrapper, but also a part when its flags change how the
// command is judged or confined.
func policydRun(c *call) {
	c.wrap(Run{Argv: c.operands})
	c.Wrapper = c.Wrapper && !c.Has("--outside", "--home")
}

var pkillFlags = gnu(`signal= f,full x,exact v,inverse i,ignore-case n,newest o,oldest e,echo c,count
	u,euid= U,uid= g,pgroup= G,group= P,parent= s,session= t,terminal= F,pidfile=r`)

// everyProcess stands for a list of the ids of all the user's processes.
var everyProcess = word.Hole("(every process)")

func pgrep(c *call) {
	if c.selectsAll() {
		c.println(everyProcess)
	} else {
		c.printsPids()
	}
}

var allPids = regexp.MustCompile(`^(-[eA]|-?ax) ?-?o ?pid=?$`)

func ps(c *call) {
	if allPids.MatchString(word.Join(c.args, " ")) {
		c.println(everyProcess)
	}
}

// printsPids keeps the command's words in its output, so that a later kill shows whom it is for.
func (c *call) printsPids() {
	c.println(word.Hole("$(" + c.Command.Program + " " + word.Show(word.Join(c.args, " ")) + ")"))
}

// The signals whose numbers are the same on Linux and macOS.
var signalNumbers = map[string]string{"1": "HUP", "2": "INT", "3": "QUIT", "6": "ABRT", "9": "KILL", "14": "ALRM", "15": "TERM"}

var signalNames = strings.Fields(`HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM CHLD CONT STOP
	TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`)

func signalName(text string) (string, bool) {
	if name, ok := signalNumbers[text]; ok {
		return name, true
	}
	name := strings.TrimPrefix(strings.ToUpper(text), "SIG")
	if slices.Contains(signalNames, name) || text != "" && strings.Trim(text, "0123456789") == "" {
		return name, true
	}
	return text, false
}

// signalled reads -9 and -KILL as --signal KILL, and the rest by spec.
func signalled(spec flags.Spec) func(*call) {
	return func(c *call) {
		var rest []word.Word
		for _, w := range c.args {
			text, dashed := strings.CutPrefix(w.Text, "-")
			if name, ok := signalName(text); ok && dashed {
				c.Set("--signal", word.Of(name))
			} else {
				rest = append(rest, w)
			}
		}
		spec.Parse(&c.Parsed, rest)
	}
}

// parseKill takes one signal. After it, a negative number is a target.
func parseKill(c *call) {
	signal := false
	for args := c.args; len(args) > 0; args = args[1:] {
		text := args[0].Text
		switch {
		case text == "--":
			c.Add(text)
			c.Words = append(c.Words, args[1:]...)
			return
		case text == "-l" || text == "-L" || text == "--list" || text == "--table":
			c.Add("--list")
		case signal || len(text) < 2 || text[0] != '-' || len(c.Words) > 0 && text == "-1":
			c.Words = append(c.Words, args[0])
		default:
			given := strings.TrimPrefix(text[1:], "-signal=")
			if (text == "-s" || text == "-n" || text == "--signal") && len(args) > 1 {
				args = args[1:]
				given = args[0].Text
			}
			name, _ := signalName(given)
			c.Set("--signal", word.Of(name))
			signal = true
		}
	}
}

func (c *call) signalsAll(everyone bool) {
	signal, _ := c.Value("--signal")
	name, _ := signalName(signal.Text)
	if everyone && !c.Has("--list", "--help") && !slices.Contains([]string{"0", "CONT", "CHLD", "URG", "WINCH"}, name) {
		c.trait(action.TraitSignalsAll)
	}
}

func kill(c *call) {
	c.signalsAll(slices.ContainsFunc(c.operands, func(w word.Word) bool { return w.Text == "-1" || w.Text == everyProcess }))
}

// selectsAll reports whether the words of pkill or pgrep pick every process of the user.
func (c *call) selectsAll() bool {
	if c.Has("--newest", "--oldest", "--pgroup", "--parent", "--session", "--terminal", "--pidfile") && !c.Has("--inverse") {
		return false
	}
	users := c.Values("--euid", "--uid")
	switch {
	case len(users) > 0 && !slices.ContainsFunc(users, c.isOwnUser):
		return false
	case len(c.operands) == 0:
		return len(users) > 0
	}
	return matchesAnyName(c.operands[0]) != c.Has("--inverse")
}

func killall(c *call) {
	if len(c.operands) == 0 {
		c.signalsAll(slices.ContainsFunc(c.Values("--user"), c.isOwnUser))
		return
	}
	c.signalsAll(c.Has("--regexp") && slices.ContainsFunc(c.operands[:min(8, len(c.operands))], matchesAnyName))
}

// isOwnUser reports whether a list of users may hold the one at work, or root.
func (c *call) isOwnUser(list word.Word) bool {
	return slices.ContainsFunc(strings.Split(list.Text, ","), func(user string) bool {
		return user == c.User || user == path.Base(c.Home) || user == "root" || !word.Known(user) || strings.Trim(user, "0123456789") == ""
	})
}

// matchesAnyName tries a pattern on names that share no letter.
func matchesAnyName(pattern word.Word) bool {
	const longest = 32 // compiling is slow, and nobody needs more to say "anything"
	if len(pattern.Text) > longest || strings.Contains(pattern.Text, "{") {
		return false
	}
	re, err := regexp.Compile(pattern.Text)
	return err == nil && re.MatchString("bash") && re.MatchString("node") && re.MatchString("vim")
}
