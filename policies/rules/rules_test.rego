package policyd.rules_test

import data.policyd.rules

when(keys) := object.union({"commands": [], "tools": [], "paths": [], "hosts": [], "loose": true}, keys)

command(program, words) := {"program": program, "words": words, "flags": [], "wrappers": [], "options": {}}

hits(condition, exceptions, part) := found if {
	rule := {"verdict": "deny", "when": when(condition), "except": exceptions}
	blank := {"rules": [rule], "trees": ["/w"], "sure_words": [], "effects": [], "tool": "Bash", "boxed": true}
	found := rules.hits with input as object.union(blank, part)
}

push := {"commands": [command("^git$", ["^push$"])]}

vault := {"paths": [{"types": ["read"], "regex": "^vault(/.*)?$", "relative": true, "base": "vault", "rest": ""}]}

reading(path) := [{"type": "read", "path": path, "link": "", "recursive": true, "contents": false}]

test_words_are_a_prefix if {
	count(hits(push, [], {"command": command("git", ["push", "origin"])})) == 1
	hits(push, [], {"command": command("git", ["stash", "push"])}) == set()
}

test_except if {
	hits(push, [when({"tools": ["^Bash$"]})], {"command": command("git", ["push"])}) == set()
}

test_relative_paths_start_at_a_tree if {
	{hit.effect | some hit in hits(vault, [], {"effects": reading("/w/vault/a")})} == {0}
	hits(vault, [], {"effects": reading("/w2/vault/a")}) == set()
}

test_reading_above_asks_only_with_no_box if {
	hits(vault, [], {"effects": reading("/w")}) == set()
	{hit.verdict | some hit in hits(vault, [], {"effects": reading("/w"), "boxed": false})} == {"ask"}
}
