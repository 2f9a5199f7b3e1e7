package policyd.defaults

# regal ignore:rule-length
ask contains {
	"id": "infrastructure-destroy",
	"outside": true,
	"reason": sprintf("This %s command can destroy infrastructure, and the data on it.", [input.command.program]),
	"instead": "Show what would go with a plan, a dry run or a listing, and give the user the command to run.",
} if {
	input.command.program in {
		"terraform", "tofu", "terragrunt", "pulumi", "cdk", "cdktf", "serverless", "sls", "sam", "kubectl", "oc", "helm",
		"eksctl", "aws", "gcloud", "gsutil", "bq", "az", "doctl", "heroku", "fly", "flyctl", "vercel", "wrangler",
		"firebase", "supabase",
	}
	same_as := {"tofu": "terraform", "cdktf": "cdk", "sls": "serverless", "oc": "kubectl", "flyctl": "fly"}
	forms := {
		"terraform": [
			"destroy", "apply --destroy", "apply --replace", "apply --auto-approve",
			"state rm|push", "workspace delete",
		],
		"terragrunt": ["+destroy(-all)?", "+apply --destroy", "+apply --replace", "+apply --auto-approve", "+state +rm|push"],
		"pulumi": ["destroy|down|dn", "stack rm|remove", "state delete|remove|rm", "up|update --yes"],
		"cdk": ["destroy"],
		"serverless": ["remove"],
		"sam": ["delete"],
		"kubectl": ["delete|drain", "replace --force", "apply --prune"],
		"helm": ["uninstall|un|delete|del"],
		"eksctl": ["delete"],
		"aws": [
			".* (batch-)?(delete|terminate|purge|deregister)(-.*)?|schedule-key-deletion|close-account",
			"s3 rm|rb", "s3 sync --delete",
		],
		"gcloud": ["+delete|destroy", "+storage +rm", "+storage +rsync --delete-unmatched-destination-objects"],
		"gsutil": ["rm|rb|del|delete|remove", "rsync --delete"],
		"bq": ["rm|truncate"],
		"az": ["+delete|delete-batch|purge", "storage remove"],
		"doctl": ["+delete|rm"],
		"heroku": ["((apps|addons):)?destroy|pg:reset"],
		"fly": ["+destroy", "apps|volumes|volume|vol delete|remove|rm"],
		"vercel": ["remove|rm", "project|projects remove|rm"],
		"wrangler": ["+delete"],
		"firebase": [".*:(delete|remove)"],
		"supabase": ["projects|branches|functions delete"],
	}
	fits_any(forms[object.get(same_as, input.command.program, input.command.program)])
	not only_looks
	not only_previews
}

ask contains {
	"id": "delete-volumes",
	"outside": true,
	"reason": "This deletes container volumes, which is where databases keep their data.",
	"instead": "Stop or remove the containers and keep their volumes, as `docker compose down` does.",
} if {
	input.command.program in {"docker", "podman", "nerdctl", "docker-compose", "podman-compose"}
	removes_volumes
	not only_looks
}

ask contains {
	"id": "github-delete",
	"outside": true,
	"reason": "This deletes, overwrites or exposes something on GitHub.",
	"instead": "Close it or make it a draft, or give the user the command to run.",
} if {
	input.command.program == "gh"
	input.command.subcommand in {
		"repo", "release", "issue", "gist", "secret", "variable", "project",
		"codespace", "ssh-key", "gpg-key", "run", "api",
	}
	deletes_on_github
	not only_looks
}

only_previews if has("--preview-only")

# The AWS CLI takes "help" as its last word.
only_previews if {
	input.command.program == "aws"
	array.slice(input.command.words, 2, 4) == ["help"]
}

removes_volumes if fits_any(["volume rm|remove|prune", "system reset", "+down|prune --volumes"])

deletes_on_github if {
	fits_any([
		".* delete|delete-asset", "secret|variable remove",
		"repo archive", "repo sync --force", "repo edit --visibility",
	])
}

deletes_on_github if {
	some method in input.command.options["--method"]
	upper(method) == "DELETE"
}
