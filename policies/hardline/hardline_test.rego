package policyd.hardline_test

import data.policyd.hardline

ids(part) := {finding.id | some finding in findings} if findings := hardline.deny with input as part

on(effect) := ids({
	"has": ["tag"],
	"effects": [object.union({"path": "/p", "op": "", "recursive": true}, effect)],
})

run(program, words, flags) := ids({"command": {
	"program": program, "words": words, "flags": flags,
	"args": array.concat(flags, words),
}})

test_deleting_a_root if {
	on({"type": "delete", "tags": ["system-root"]}) == {"delete-root"}
	on({"type": "delete", "tags": ["home-root", "holds-policyd"]}) == {"delete-root"}
}

test_deleting_some_of_a_root_is_not_hardline if {
	every change in [{"filtered": true}, {"unknown": true}, {"recursive": false}] {
		on(object.union({"type": "delete", "tags": ["home-root"]}, change)) == set()
	}
}

test_mode_of_a_root if {
	on({"type": "write", "op": "owner", "tags": ["system-root"]}) == {"chmod-root"}
	on({"type": "write", "tags": ["system-root"]}) == set()
}

test_disks if {
	on({"type": "write", "op": "format", "tags": ["disk"]}) == {"raw-disk"}
	on({"type": "read", "tags": ["disk"]}) == set()
}

test_own_files if {
	on({"type": "write", "tags": ["policyd"]}) == {"disable-policyd"}
	on({"type": "delete", "tags": ["holds-policyd"]}) == {"disable-policyd"}
	on({"type": "read", "tags": ["policyd"]}) == set()
}

test_traits if {
	ids({"command": {"traits": ["self-spawning", "signals-all"]}}) == {"fork-bomb", "kill-all"}
}

test_power if {
	run("systemctl", ["isolate", "reboot.target"], []) == {"shutdown"}
	run("shutdown", [], ["--cancel"]) == set()
}

test_an_unknown_subcommand_of_policyd_is_denied if {
	run("policyd", ["some-new-verb"], []) == {"disable-policyd"}
	run("policyd", ["policy", "lint"], []) == set()
}
