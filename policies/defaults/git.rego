package policyd.defaults

ask contains {
	"id": "git-discard",
	"reason": sprintf("This `git %s` throws away work that is not committed.", [input.command.subcommand]),
	"instead": "Use `git stash`, which can be undone, or commit to a spare branch first.",
} if {
	input.command.program == "git"
	input.command.subcommand in {"reset", "checkout", "switch", "restore", "clean", "stash", "rm", "worktree"}
	discards_work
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

discards_work if {
	input.command.subcommand == "reset"
	has_any({"--hard", "--merge"})
}

discards_work if {
	input.command.subcommand in {"checkout", "switch"}
	has_any({"--force", "--discard-changes"})
}

discards_work if {
	input.command.subcommand == "checkout"
	count(input.command.words) > 1
	has("--")
}

# "git checkout REV PATH", which needs no "--".
discards_work if {
	input.command.subcommand == "checkout"
	count(input.command.words) > 2
}

discards_work if {
	input.command.subcommand == "rm"
	has("--force")
	not has("--cached")
}

discards_work if {
	array.slice(input.command.words, 0, 2) == ["worktree", "remove"]
	has("--force")
}

discards_work if {
	input.command.subcommand == "checkout"
	"." in input.command.words
}

discards_work if {
	input.command.subcommand == "restore"
	not only_unstages
}

discards_work if {
	input.command.subcommand == "clean"
	has("--force")
}

discards_work if {
	input.command.subcommand == "stash"
	input.command.words[1] in {"drop", "clear"}
}

only_unstages if {
	has("--staged")
	not has("--worktree")
}

rewrites_remote if has_any({"--force", "--force-with-lease", "--mirror", "--delete", "--prune"})

rewrites_remote if {
	some refspec in input.command.words
	regex.match(`^[+:].`, refspec)
}
