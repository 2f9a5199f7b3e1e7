package policyd.defaults_test

import data.policyd.defaults

# Everything, since a summary only ever spares rules from being evaluated.
has := ["tag", "home", "system", "unknown", "net", "wrapper"]

ids(part) := {finding.id | some finding in findings} if {
	findings := defaults.ask with input as object.union({"has": has}, part)
}

on(effect) := ids({
	"kind": "command", "boxed": true,
	"effects": [object.union({"path": "/p", "tags": []}, effect)],
})

run(program, words, flags) := ids({"command": {
	"program": program, "subcommand": words[0],
	"words": words, "args": words, "flags": flags,
}})

git(words, flags) := run("git", words, flags)

trait(program, words, name) := ids({"command": {"program": program, "words": words, "traits": [name]}})

test_git if {
	git(["reset"], ["--hard"]) == {"git-discard"}
	git(["restore", "a"], ["--staged"]) == set()
	git(["push", "origin", "+main"], []) == {"git-force-push"}
	git(["push"], ["--force", "--dry-run"]) == set()
}

test_git_history_and_settings if {
	git(["branch", "a"], ["--delete", "--force"]) == {"git-history"}
	git(["branch", "a"], ["--delete"]) == set()
	git(["config", "core.hooksPath", "a"], []) == {"git-settings"}
	git(["config", "core.hooksPath"], []) == set()
	ids({"command": {
		"program": "git", "subcommand": "pull",
		"words": ["pull"], "env": {"GIT_SSH": "./a"},
	}}) == {"git-transport"}
}

test_code if {
	trait("sh", [], "downloaded-code") == {"downloaded-code"}
	trait("sh", [], "decoded-code") == {"decoded-code"}
	trait("eval", ["$A"], "unknown-code") == {"unknown-code"}
	trait("eval", ["$(pyenv init -)"], "unknown-code") == set()
}

test_databases if {
	trait("psql", [], "destroys-data") == {"database-destroy"}
	run("rake", ["db:drop", "db:create"], []) == {"database-reset"}
	run("python3", ["app/manage.py", "flush"], []) == {"database-reset"}
	run("rake", ["db:migrate"], []) == set()
}

test_infrastructure if {
	run("tofu", ["apply"], ["--destroy"]) == {"infrastructure-destroy"}
	run("tofu", ["plan"], ["--destroy"]) == set()
	run("docker", ["volume", "prune"], []) == {"delete-volumes"}
	run("gh", ["repo", "delete"], []) == {"github-delete"}
}

test_publishing_and_persistence if {
	run("cargo", ["publish"], []) == {"publish"}
	run("cargo", ["publish"], ["--dry-run"]) == set()
	run("systemctl", ["enable", "a"], []) == {"persistence"}
}

test_paths if {
	on({"type": "read", "zone": "home", "tags": ["secret"]}) == {"read-secret"}
	on({"type": "write", "zone": "home"}) == {"write-outside"}
	on({"type": "write", "zone": "workspace"}) == set()
}

test_hosts if {
	on({"type": "net", "host": "example.com", "port": 443}) == {"unknown-host"}
	on({"type": "net", "host": "example.com", "port": 443, "tags": ["registry"]}) == set()
}

test_leaving_the_box if {
	ids({"outside": true, "command": {"program": "id", "wrappers": ["sudo"]}}) == {"privilege", "outside-box"}
}
