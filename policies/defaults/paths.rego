# METADATA
# description: |
#   What policyd asks about when nobody has written a rule. An allow rule lifts a
#   finding according to what it is about: an "effect" (its index), a "wrapper",
#   or otherwise the command. A finding with "outside" cannot work in the box.
# entrypoint: true
package policyd.defaults

guarded := {
	"harness-settings": ["harness-settings", "configures an agent or its guard"],
	"git-hooks": ["git-hooks", "makes git run programs outside the box"],
	"startup": ["startup-files", "runs at login or in every new shell"],
}

ask contains object.union(finding, {"effect": i}) if {
	"tag" in input.has
	some i, effect in input.effects
	some tag in effect.tags
	finding := tagged(tag, effect)
}

ask contains finding if {
	"home" in input.has
	some finding in writes_outside
}

ask contains finding if {
	"system" in input.has
	some finding in writes_outside
}

ask contains {
	"id": "delete-unknown",
	"effect": i,
	"reason": "This deletes recursively, and its target cannot be worked out. An empty variable could make it anything.",
	"instead": "Write the path out, or assign the variable in the same command.",
} if {
	"unknown" in input.has
	some i, effect in input.effects
	effect.unknown
	effect.type == "delete"
	effect.recursive
	effect.op != "move"
}

writes_outside contains {
	"id": "write-outside",
	"effect": i,
	"outside": regex.match(`^/(dev|proc)/`, effect.path),
	"reason": sprintf("This %ss %s, outside the workspace.", [effect.type, effect.path]),
	"instead": "Keep to the workspace or a temp directory. A person can open the path with an `allow: {write: …}` rule.",
} if {
	some i, effect in input.effects
	effect.zone in {"home", "system"}
	effect.type != "read"
	not own_notes(effect)
}

tagged("secret", effect) := {
	"id": "read-secret",
	"reason": sprintf("This reads %s, which holds secrets.", [effect.path]),
	"instead": "Programs can load it themselves. For the names of the settings, read an example file or ask the user.",
} if {
	effect.type == "read"
}

tagged("holds-secrets", effect) := {
	"id": "read-secret",
	"reason": sprintf("This reads everything below %s, credential stores included.", [effect.path]),
	"instead": "Search the particular directory that you need.",
} if {
	effect.type == "read"
	effect.recursive
	not input.boxed
}

tagged(tag, effect) := {
	"id": guarded[tag][0],
	"reason": sprintf("This changes %s, which %s.", [effect.path, guarded[tag][1]]),
	"instead": "Show the user the change, and let them make it.",
} if {
	guarded[tag]
	effect.type != "read"
}

tagged("workspace-root", effect) := {
	"id": "delete-workspace",
	"reason": sprintf("This deletes everything in %s, the whole workspace.", [effect.path]),
	"instead": "Name the directories to delete. Follow a cd with && so that the next command cannot run elsewhere.",
} if {
	effect.type == "delete"
	effect.recursive
	not effect.filtered
	not effect.unknown
}

tagged("temp-root", effect) := {
	"id": "delete-temp",
	"reason": sprintf("This deletes everything in %s, which other programs are using.", [effect.path]),
	"instead": "Delete the files that you made there, by name.",
} if {
	effect.type == "delete"
	effect.recursive
	not effect.filtered
	not effect.unknown
}

tagged("git-dir", effect) := {
	"id": "delete-repository",
	"reason": sprintf("This deletes %s, and the repository's history with it.", [effect.path]),
	"instead": "Use git's own commands, or clone afresh into a temp directory.",
} if {
	effect.type == "delete"
}

own_notes(effect) if {
	input.kind == "write"
	"harness-notes" in effect.tags
}
