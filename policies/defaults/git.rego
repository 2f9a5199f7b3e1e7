package policyd.defaults

ask contains {
	"id": "git-discard",
	"reason": sprintf("This `git %s` throws away work that is not committed.", [input.command.subcommand]),
	"instead": "Use `git stash`, which can be undone, or commit to a spare branch first.",
} if {
	input.command.program == "git"
	input.command.subcommand in {
		"reset", "checkout", "switch", "restore", "clean", "stash", "rm",
		"worktree", "submodule", "read-tree", "checkout-index",
	}
	discards_work
	not only_looks
}

ask contains {
	"id": "git-history",
	"reason": sprintf("This `git %s` can lose commits, or the means of finding them again.", [input.command.subcommand]),
	"instead": "Use `git branch -d`, which deletes only what is merged. Leave pruning to git, and rewrite in a clone.",
} if {
	input.command.program == "git"
	input.command.subcommand in {"branch", "tag", "reflog", "gc", "prune", "update-ref", "filter-branch", "filter-repo"}
	loses_history
	not only_looks
}

ask contains {
	"id": "git-force-push",
	"reason": "This push can overwrite or delete history on the remote.",
	"instead": "Pull and push again, or push to a new branch.",
} if {
	input.command.program == "git"
	input.command.subcommand == "push"
	rewrites_remote
	not only_looks
}

# On the wire it has the command's id, so that approving the command answers both.
ask contains {
	"id": "git-force-push",
	"effect": i,
	"reason": sprintf("This push would %s %s on the remote, which needs a person's approval.", [verb, effect.ref]),
	"instead": "Run `git push --delete` or `git push --force` as a command of its own, so that the user is asked.",
} if {
	"push" in input.has
	some i, effect in input.effects
	effect.type == "push"
	verb := ref_loss(effect)
}

ask contains {
	"id": "git-settings",
	"outside": true,
	"reason": sprintf("This sets %s, which makes git run a program later, outside the box.", [key]),
	"instead": "Pass the setting to one command with `git -c`, or show the user the change.",
} if {
	input.command.program == "git"
	input.command.subcommand == "config"
	not has_any({"--get", "--get-all", "--get-regexp", "--get-urlmatch", "--unset", "--unset-all", "--help"})
	[key, value] := [word | some i, word in input.command.words; i > 0; [i, word] != [1, "set"]]
	names_program(lower(key), value)
}

ask contains {
	"id": "git-remote",
	"outside": true,
	"reason": sprintf("This makes %s a remote, which later sessions reach with the user's key.", [url]),
	"instead": "Give the URL to git fetch itself, or let the user add the remote.",
} if {
	input.command.program == "git"
	input.command.subcommand == "remote"
	input.command.words[1] in {"add", "set-url"}
	some url in input.command.words
	regex.match(`^[^/]+:`, url)
	not startswith(url, "file:")
}

ask contains {
	"id": "git-transport",
	"reason": sprintf("This makes git run %s in place of ssh, and hands it the connection to the remote.", [transport]),
	"instead": "Use ssh itself, with options if need be, or an HTTPS remote.",
} if {
	input.command.program == "git"
	input.command.subcommand in {"fetch", "pull", "push", "clone", "ls-remote", "remote", "archive", "submodule"}
	fits_any(["fetch|pull|push|clone|ls-remote", "remote update|show|prune", "submodule update|add", "archive --remote"])
	some transport in transports
	not regex.match(`^(/usr/bin/)?ssh( |$)|^$`, transport)
}

transports contains value if {
	some name, value in input.command.env
	name in {"GIT_SSH", "GIT_SSH_COMMAND"}
}

transports contains substring(setting, count("core.sshcommand="), -1) if {
	some flag in ["-c", "--config"]
	some setting in input.command.options[flag]
	startswith(lower(setting), "core.sshcommand=")
}

discards_work if {
	forms := {
		"reset": ["reset --hard", "reset --merge"],
		"checkout": ["checkout --force", "checkout --patch", "checkout --pathspec-from-file"],
		"switch": ["switch --force", "switch --discard-changes"],
		"clean": ["clean --force", "clean --interactive"],
		"stash": ["stash drop|clear"],
		"worktree": ["worktree remove --force"],
		"submodule": ["submodule deinit|update --force"],
		"read-tree": ["read-tree --reset -u"],
		"checkout-index": ["checkout-index --force"],
	}
	fits_any(forms[input.command.subcommand])
}

# Taking one side of a conflict in a named file is part of merging.
discards_work if {
	input.command.subcommand == "checkout"
	not has_any({"--ours", "--theirs"})
	names_paths
}

# No branch has a name like these, so they are paths, and wide ones.
discards_work if {
	input.command.subcommand == "checkout"
	some word in input.command.words
	regex.match(`^[./]+$|^:/?$|^[^$]*\*`, word)
}

discards_work if {
	input.command.subcommand == "rm"
	has("--force")
	not has("--cached")
}

discards_work if {
	input.command.subcommand == "restore"
	fits_any(["restore .*", "restore --patch", "restore --pathspec-from-file"])
	not only_unstages
}

discards_work if {
	input.command.subcommand == "clean"
	some setting in input.command.options["-c"]
	startswith(lower(setting), "clean.requireforce=")
}

names_paths if fits_any(["checkout .* --", "checkout .* .*"])

# A lone name has an effect only if it is that of a file.
names_paths if "write" in input.has

only_unstages if {
	has("--staged")
	not has("--worktree")
}

loses_history if {
	fits_any([
		"branch --delete --force", "tag --delete", "reflog expire|delete|drop",
		"update-ref -d", "prune", "filter-branch|filter-repo",
	])
	not has_any({"--remotes", "--analyze"})
}

loses_history if {
	input.command.subcommand == "gc"
	some age in input.command.options["--prune"]
	age != "never"
}

rewrites_remote if has_any({"--force", "--force-with-lease", "--mirror", "--delete", "--prune"})

rewrites_remote if fits_any([`+[+:].+`])

ref_loss(effect) := "delete" if effect.op == "delete"

ref_loss(effect) := "move" if {
	effect.op == "update"
	startswith(effect.ref, "refs/tags/")
}

names_program(key, value) if {
	not value in {"true", "false", "cat"}
	is(key, concat("|", [
		`core\.(fsmonitor|sshcommand|editor|pager|askpass|gitproxy|alternaterefscommand)`,
		`(credential|gpg|diff|difftool|merge|mergetool|filter|remote|hook|trailer|browser)\.(.*\.)?(helper|program|external|command|cmd|textconv|driver|clean|smudge|process|uploadpack|receivepack)`, # regal ignore:line-length
		`include\.path|includeif\..*|init\.templatedir|sequence\.editor|interactive\.difffilter|pager\..*`,
	]))
}

names_program("core.hookspath", _)

names_program(key, value) if {
	is(key, `alias\..*|submodule\..*\.update`)
	startswith(value, "!")
}
