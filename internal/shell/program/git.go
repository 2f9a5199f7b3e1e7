package program

import (
	"path"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/flags"
	"github.com/policyd/policyd/internal/shell/word"
)

func gitFlags(table string) flags.Spec {
	return flags.New(flags.Abbreviated|flags.Negatable, "h,help "+table)
}

const (
	gitNoise     = "q,quiet v,verbose progress "
	gitPathspecs = "pathspec-from-file=r pathspec-file-nul "
	gitPatching  = "U,unified= inter-hunk-context= "
	gitSwitching = gitNoise + "m,merge conflict= recurse-submodules=? "
	gitListing   = "l,list contains=? no-contains=? merged=? no-merged=? points-at= sort= format= color=? column=? i,ignore-case "
	gitFetching  = gitNoise + `all a,append depth= deepen= shallow-since= unshallow dry-run f,force p,prune t,tags j,jobs=
		upload-pack= filter= recurse-submodules=? set-upstream `
)

var gitViewing = exact("#,n,max-count= output=w S= G= author= grep= since= until= stat=? oneline staged,cached name-only")

// What git does to its own directory, and to tracked files, is left to rules
// about its subcommands. Only the paths and hosts that a command names are effects.
var git = table{"git": {
	flags: flags.New(flags.Leading, `C= c= config-env= git-dir= work-tree= namespace= exec-path=? attr-source= bare
		p,paginate P,no-pager no-optional-locks no-replace-objects literal-pathspecs v,version h,help`),
	does: func(c *call) {
		for _, dir := range c.Values("-C") {
			c.chdir(dir)
		}
	},
	subcommands: table{
		"reset": {flags: gitFlags(gitPathspecs + "q,quiet soft mixed hard merge keep p,patch N,intent-to-add refresh recurse-submodules=?")},
		"checkout": {flags: gitFlags(gitSwitching + gitPathspecs + gitPatching + `b= B= l orphan= f,force d,detach t,track=? guess 2,ours 3,theirs
			p,patch overlay overwrite-ignore ignore-other-worktrees ignore-skip-worktree-bits`), does: gitCheckout},
		"switch": {flags: gitFlags(gitSwitching + `c,create= C,force-create= orphan= f,force discard-changes d,detach t,track=?
			guess overwrite-ignore ignore-other-worktrees`)},
		"restore": {flags: gitFlags(gitSwitching + gitPathspecs + gitPatching + `s,source= S,staged W,worktree 2,ours 3,theirs p,patch overlay
			ignore-unmerged ignore-skip-worktree-bits`)},
		"clean": {flags: gitFlags("q,quiet n,dry-run f,force i,interactive d e,exclude= x X"), does: unlessDry(gitClean)},
		"stash": {flags: gitFlags(gitPathspecs + "q,quiet m,message= p,patch S,staged k,keep-index u,include-untracked a,all index stat")},
		"push": {flags: gitFlags(gitNoise + `repo= branches,all mirror d,delete tags n,dry-run porcelain f,force force-with-lease=?
			force-if-includes recurse-submodules= thin exec,receive-pack= u,set-upstream prune verify no-verify follow-tags
			signed=? atomic o,push-option= 4,ipv4 6,ipv6`), does: gitRemote},
		"branch": {flags: gitFlags(gitListing + `q,quiet v,verbose d,delete D>delete+force m,move M>move+force c,copy C>copy+force
			f,force a,all r,remotes t,track=? u,set-upstream-to= unset-upstream show-current edit-description create-reflog abbrev=?`)},
		"tag": {flags: gitFlags(gitListing + `d,delete v,verify a,annotate m,message= F,file=r e,edit s,sign u,local-user=
			f,force n=? cleanup= create-reflog`)},
		"commit": {flags: gitFlags(gitPathspecs + `q,quiet v,verbose m,message= F,file=r t,template=r c,reedit-message=
			C,reuse-message= author= date= fixup= squash= trailer= cleanup= reset-author s,signoff e,edit no-edit S,gpg-sign=?
			a,all i,include o,only interactive p,patch n,no-verify verify dry-run short amend allow-empty allow-empty-message
			u,untracked-files=?`)},
		"add stage": {flags: gitFlags(gitPathspecs + `n,dry-run v,verbose i,interactive p,patch e,edit f,force u,update A,all
			N,intent-to-add renormalize refresh ignore-errors sparse chmod=`)},
		"rm":       {flags: gitFlags(gitPathspecs + "n,dry-run q,quiet cached f,force r,recursive ignore-unmatch sparse"), does: gitRemove},
		"mv":       {flags: gitFlags("v,verbose n,dry-run f,force k sparse"), does: unlessDry(mv)},
		"worktree": {flags: gitFlags(gitNoise + "f,force b= B= d,detach checkout lock reason= orphan track n,dry-run expire= porcelain"), does: gitWorktree},
		"config": {flags: gitFlags(`global system local worktree f,file= blob= get get-all get-regexp get-urlmatch replace-all add
			unset unset-all rename-section remove-section l,list e,edit t,type= bool int path z,null name-only show-origin
			show-scope default= comment= all`), does: gitConfig},
		"clone": {flags: gitFlags(gitNoise + `n,no-checkout bare mirror l,local s,shared recursive,recurse-submodules=? j,jobs=
			template= reference= o,origin= b,branch= revision= u,upload-pack= depth= shallow-since= shallow-exclude=
			single-branch tags shallow-submodules separate-git-dir=w c,config= filter= sparse`), does: gitClone},
		"fetch":     {flags: gitFlags(gitFetching + "n,no-tags P,prune-tags"), does: gitRemote},
		"pull":      {flags: gitFlags(gitFetching + "r,rebase=? ff ff-only squash autostash s,strategy= X,strategy-option="), does: gitRemote},
		"ls-remote": {flags: gitFlags("q,quiet t,tags heads refs symref exit-code sort= upload-pack="), does: gitRemote},
		"rebase": {flags: gitFlags(gitNoise + `onto= i,interactive continue skip abort quit x,exec= s,strategy=
			X,strategy-option= autosquash autostash root f,force-rebase`)},
		"merge":          {flags: gitFlags(gitNoise + "m,message= F,file=r s,strategy= X,strategy-option= ff ff-only squash abort continue quit edit")},
		"submodule":      {flags: exact("h,help q,quiet f,force all init recursive")},
		"reflog":         {flags: gitFlags("n,dry-run all expire= expire-unreachable= rewrite updateref stale-fix verbose")},
		"gc":             {flags: gitFlags("q,quiet prune=? aggressive auto force cruft keep-largest-pack")},
		"prune":          {flags: gitFlags("n,dry-run v,verbose progress expire=")},
		"update-ref":     {flags: gitFlags("d m= z stdin no-deref create-reflog")},
		"read-tree":      {flags: gitFlags("m u i v n,dry-run reset prefix= empty")},
		"checkout-index": {flags: gitFlags("a,all f,force u,index q,quiet n,no-create prefix= stdin")},
		"filter-branch":  {flags: exact("h,help f,force")},
		"filter-repo":    {flags: exact("h,help f,force dry-run analyze")},
		"log":            {flags: gitViewing},
		"show":           {flags: gitViewing},
		"diff":           {flags: gitViewing, does: gitDiff},
		"ls-files":       {does: func(c *call) { c.Stdout = someOf(here) }},
	},
}}

func unlessDry(does func(*call)) func(*call) {
	return func(c *call) {
		if !c.Has("--dry-run") {
			does(c)
		}
	}
}

// gitCheckout overwrites its lone operand if that is a file, and not a branch.
func gitCheckout(c *call) {
	if len(c.operands) == 1 && !c.Has("-b", "-B", "--orphan", "--detach", "--track") {
		c.touch(action.Effect{Type: action.Write, NoFollow: true, IfExists: true}, c.operands[0])
	}
}

// gitDiff shows files that git does not track only when told to ignore the index.
func gitDiff(c *call) {
	if c.Has("--no-index") {
		c.readFiles(reads, c.operands)
	}
}

func gitClean(c *call) {
	// Without one of these git refuses; -c can set clean.requireForce.
	if !c.Has("--force", "--interactive", "-c") {
		return
	}
	untracked := action.Effect{Type: action.Delete, Recursive: true, Filtered: true}
	c.touch(untracked, orHere(c.operands)...)
}

func gitRemove(c *call) {
	if !c.Has("--cached", "--dry-run") {
		tracked := recursive(deletes, c.Has("--recursive"))
		tracked.Filtered = tracked.Recursive
		c.touch(tracked, c.operands...)
	}
}

// gitRemote reaches a repository given by address. A remote's name shows no host.
func gitRemote(c *call) {
	repo, given := c.Value("--repo")
	if len(c.operands) > 0 {
		repo, given = c.operands[0], true
	}
	host, remote := remoteHost(repo.Text)
	switch {
	case !given || !remote || strings.HasPrefix(host, "file://"):
	case strings.Contains(host, "://"):
		c.reach("", host)
	default:
		c.login(host, word.Word{})
	}
}

func gitClone(c *call) {
	gitRemote(c)
	switch {
	case len(c.operands) > 1:
		c.touch(creates, c.operands[1])
	case len(c.operands) == 1:
		repo := strings.TrimSuffix(strings.TrimRight(c.operands[0].Text, "/"), ".git")
		c.touch(creates, word.Of("./"+path.Base(repo[strings.LastIndexByte(repo, ':')+1:])))
	}
}

func gitWorktree(c *call) {
	if len(c.operands) < 2 {
		return
	}
	switch c.operands[0].Text {
	case "add":
		c.touch(creates, c.operands[1])
	case "remove":
		c.touch(recursive(deletes, true), c.operands[1])
	case "move":
		c.operands = c.operands[1:]
		mv(c)
	}
}

func gitConfig(c *call) {
	verb := ""
	if len(c.operands) > 0 {
		verb = c.operands[0].Text
	}
	changes := c.Has("--unset", "--unset-all", "--remove-section", "--edit") || verb == "edit" ||
		len(c.operands) > 1 && verb != "get" && !c.Has("--get", "--get-all", "--get-regexp", "--get-urlmatch")
	file, named := c.Value("--file")
	switch {
	case named && !changes:
		c.touch(reads, file)
	case !changes:
	case named:
		c.touch(writes, file)
	case c.Has("--global"):
		c.touch(writes, word.Of(c.Home+"/.gitconfig"))
	case c.Has("--system"):
		c.touch(writes, word.Of("/etc/gitconfig"))
	}
}
