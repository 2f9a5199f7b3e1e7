package policyd.defaults_test

import data.policyd.defaults

# Everything, since a summary only ever spares rules from being evaluated.
has := ["tag", "home", "system", "unknown", "net", "wrapper"]

ids(part) := {finding.id | some finding in findings} if findings := defaults.ask with input as object.union({"has": has}, part)

on(effect) := ids({
	"kind": "command", "boxed": true,
	"effects": [object.union({"path": "/p", "tags": []}, effect)],
})

git(words, flags) := ids({"command": {"program": "git", "subcommand": words[0], "words": words, "flags": flags}})

test_git if {
	git(["reset"], ["--hard"]) == {"git-discard"}
	git(["restore", "a"], ["--staged"]) == set()
	git(["push", "origin", "+main"], []) == {"git-force-push"}
	git(["push"], ["--force", "--dry-run"]) == set()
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
