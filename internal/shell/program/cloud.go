package program

import (
	"slices"

	"github.com/policyd/policyd/internal/shell/flags"
	"github.com/policyd/policyd/internal/shell/word"
)

const (
	kubeGlobals = `h,help n,namespace= context= cluster= user= kubeconfig= s,server= token= as= as-group= as-uid= v= vmodule=
		request-timeout= cache-dir= certificate-authority= client-certificate= client-key= tls-server-name= username=
		password= profile= profile-output= insecure-skip-tls-verify `
	terraformFlags = `chdir= var= var-file= target= exclude= replace= state= state-out= backup= out= parallelism= lock-timeout=
		backend-config= destroy auto-approve dry-run `
)

// Tools that manage infrastructure. A row lists the flags that take a value, so
// that no value is taken for a subcommand, and those that the defaults look for.
var cloud = table{
	"terraform tofu": {subcommands: table{}, parse: oneDash(terraformFlags)},
	"terragrunt": {subcommands: table{}, parse: oneDash(terraformFlags + `terragrunt-working-dir,working-dir=
		terragrunt-config,config= terragrunt-log-level,log-level= tf-path= iam-assume-role= all non-interactive`)},
	"pulumi":    tool("C,cwd= s,stack= color= v,verbose= t,target= m,message= p,parallel= y,yes f,skip-preview preview-only"),
	"cdk cdktf": tool(`a,app= c,context= p,plugin= profile= proxy= r,role-arn= o,output= f,force all`),
	"serverless sls sam eksctl doctl heroku fly flyctl vercel wrangler firebase": tool(`a,app= c,config= stage= region=
		profile= project= context= token= access-token= scope= cwd= env= y,yes`),
	"kubectl oc": {flags: flags.New(flags.Leading, kubeGlobals), subcommands: table{
		"logs": {flags: exact(kubeGlobals + "f,follow p,previous c,container= l,selector= tail= since=")},
		others: {flags: exact(kubeGlobals + `f,filename= k,kustomize= l,selector= o,output= c,container= p,patch= field-selector=
			grace-period= timeout= replicas= A,all-namespaces R,recursive all force prune dry-run=?`)},
	}},
	"helm": tool(`n,namespace= kube-context= kubeconfig= kube-apiserver= kube-token= kube-as-user= kube-as-group= kube-ca-file=
		kube-tls-server-name= registry-config= repository-cache= repository-config= burst-limit= qps= f,values= set= version=
		timeout= o,output= debug dry-run=?`),
	"aws": {subcommands: table{}, flags: flags.New(flags.Negatable, `help profile= region= output= query= endpoint-url= color=
		ca-bundle= cli-read-timeout= cli-connect-timeout= cli-binary-format= include= exclude= debug recursive delete
		dryrun,dry-run`)},
	"gcloud": tool(`project= account= configuration= billing-project= impersonate-service-account= format= filter= verbosity=
		zone= region= q,quiet n,dry-run`),
	"gsutil": {flags: flags.New(flags.Leading, "h= o= u= i= m q D help"), subcommands: table{
		"rsync": {flags: exact("help d,delete n,dry-run r,R,recursive x= y= a= j=")},
		others:  {flags: exact("help r,R,recursive")},
	}},
	"bq": tool("project_id= dataset_id= location= format= r,recursive f,force dry_run,dry-run"),
	"az": tool("subscription= g,resource-group= n,name= o,output= query= y,yes dryrun,dry-run"),
	"gh": tool(`R,repo= hostname= X,method= H,header= f,raw-field= F,field= q,jq= t,title= b,body= body-file= json= search=
		y,yes`),
	"docker podman nerdctl":         {subcommands: table{}, parse: parseDocker},
	"docker-compose podman-compose": {subcommands: table{}, parse: func(c *call) { c.compose(c.args) }},
}

// tool is the row of a program with subcommands whose flags may stand anywhere.
func tool(known string) row { return row{subcommands: table{}, flags: exact("h,help " + known)} }

// oneDash reads flags as Go's flag package does: -name is --name, and none are bundled.
func oneDash(known string) func(*call) {
	spec := exact("h,help " + known)
	return func(c *call) {
		args := slices.Clone(c.args)
		for i, w := range args {
			if len(w.Text) > 2 && w.Text[0] == '-' && w.Text[1] != '-' {
				args[i] = word.Of("-" + w.Text)
			}
		}
		spec.Parse(&c.Parsed, args)
	}
}

var (
	dockerGlobals = flags.New(flags.Leading, `h,help v,version H,host= c,context= config= l,log-level= tlscacert= tlscert= tlskey=
		connection= url= root= n,namespace= D,debug tls tlsverify`)
	composeGlobals = flags.New(flags.Leading, `h,help f,file= p,project-name= project-directory= profile= env-file= ansi= progress=
		parallel= H,host= c,context= dry-run`)
	dockerRemoving = exact("h,help v,volumes f,force a,all t,timeout= rmi= filter= remove-orphans dry-run")
	dockerOthers   = exact("help push dry-run")
)

// subcommand reads the flags that lead args and the word after them, and returns the rest.
func (c *call) subcommand(globals flags.Spec, args []word.Word) (name string, rest []word.Word) {
	n := len(c.Words)
	globals.Parse(&c.Parsed, args)
	if len(c.Words) == n {
		return "", nil
	}
	name, rest = c.Words[n].Text, c.Words[n+1:]
	c.Words = c.Words[: n+1 : n+1]
	return name, rest
}

// parseDocker goes a level at a time, since -f and -v mean something else at each.
func parseDocker(c *call) {
	if name, rest := c.subcommand(dockerGlobals, c.args); name == "compose" {
		c.compose(rest)
	} else {
		c.dockerFlags(name, rest)
	}
}

func (c *call) compose(args []word.Word) { c.dockerFlags(c.subcommand(composeGlobals, args)) }

func (c *call) dockerFlags(subcommand string, args []word.Word) {
	spec := dockerOthers
	if slices.Contains([]string{"down", "rm", "volume", "system"}, subcommand) {
		spec = dockerRemoving
	}
	spec.Parse(&c.Parsed, args)
}
