# METADATA
# description: What has no recovery. No setting, mode or approval lifts these.
# entrypoint: true
package policyd.hardline

by_hand := "If this is really meant, the user must do it by hand."

roots := {"system-root": "a system directory", "home-root": "a home directory"}

# One pass over the tags, which ordinary paths do not have, serves every rule on paths.
deny contains object.union(finding, {"effect": i}) if {
	"tag" in input.has
	some i, effect in input.effects
	some tag in effect.tags
	finding := tagged(tag, effect)
}

deny contains {
	"id": "fork-bomb",
	"reason": "This function starts copies of itself without end.",
	"instead": "Use a loop with a bound.",
} if {
	"self-spawning" in input.command.traits
}

deny contains {
	"id": "kill-all",
	"reason": "This kills every process of the user.",
	"instead": "Kill the one process that you mean, by its id.",
} if {
	"signals-all" in input.command.traits
}

deny contains {
	"id": "raw-disk",
	"reason": sprintf("This erases the volume %s.", [effect.path]),
	"instead": by_hand,
} if {
	input.command.program in {"diskutil", "asr"}
	some effect in input.effects
	effect.op == "format"
	regex.match(`^/(Volumes/[^/]+)?$`, effect.path)
}

tagged(tag, effect) := {
	"id": "delete-root",
	"reason": sprintf("This deletes all of %s, which is %s.", [effect.path, roots[tag]]),
	"instead": "Delete the particular files that you mean, by their full paths.",
} if {
	effect.type == "delete"
	whole_root(tag, effect)
}

tagged(tag, effect) := {
	"id": "chmod-root",
	"reason": sprintf("This changes the %s of everything in %s, which is %s.", [effect.op, effect.path, roots[tag]]),
	"instead": "Change only the files that need it.",
} if {
	effect.type == "write"
	effect.op in {"mode", "owner"}
	whole_root(tag, effect)
}

tagged("disk", effect) := {
	"id": "raw-disk",
	"reason": sprintf("This overwrites the raw disk %s.", [effect.path]),
	"instead": "Work on an image file in the workspace.",
} if {
	effect.type == "write"
	not effect.op in {"mode", "owner", "create"}
}

tagged("policyd", effect) := disabling(sprintf("This changes %s, which is policyd's own.", [effect.path])) if {
	effect.type != "read"
}

tagged("holds-policyd", effect) := disabling(sprintf("This removes policyd's files, below %s.", [effect.path])) if {
	effect.type == "delete"
	whole(effect)
	not is_root(effect)
}

whole_root(tag, effect) if {
	roots[tag]
	whole(effect)

	# "/" and /home are both kinds of root; one reason is enough.
	not both_roots(tag, effect)
}

both_roots("home-root", effect) if "system-root" in effect.tags

is_root(effect) if {
	some tag in effect.tags
	roots[tag]
}

whole(effect) if {
	effect.recursive
	not effect.filtered
	not effect.unknown
}
