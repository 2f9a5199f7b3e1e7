package policyd.defaults

ask contains privilege(input.command.program) if {
	input.command.program in {"sudo", "doas", "su", "pkexec", "run0", "runuser"}
}

ask contains privilege(wrapper) if {
	"wrapper" in input.has
	some wrapper in input.command.wrappers
	wrapper in {"sudo", "doas", "su", "pkexec", "run0", "runuser"}
}

ask contains {
	"id": "needs-host",
	"outside": true,
	"box_only": true,
	"reason": sprintf("%s needs a service of the host, so it can only run outside the box.", [input.command.program]),
	"instead": sprintf("The user can add `- allow: {command: %s, outside: true}` to the rules.", [input.command.program]),
} if {
	input.command.program in {"docker", "docker-compose", "podman", "nerdctl", "systemctl", "launchctl"}
	not only_looks

	# These have findings that say more, and that leave the box as well.
	not removes_volumes
	not pushes_image
	not installs_service
}

ask contains {
	"id": "outside-box",
	"box_only": true,
	"unboxing": true,
	"filter": filter,
	"reason": "This runs outside the box, with all of the user's files and network.",
	"instead": "Run it in the box, or in a command of its own if only part of the line needs to leave.",
} if {
	input.outside == true
	filter := object.get(input, ["command", "program"], "") in plain_filters
}

privilege(wrapper) := {
	"id": "privilege",
	"wrapper": wrapper,
	"outside": true,
	"reason": sprintf("This runs as another user, through %s.", [wrapper]),
	"instead": "Do without it, or give the user the command to run.",
}

# Commands that only reshape text may share a line with one that a rule lets run outside.
plain_filters := {
	"jq", "grep", "head", "tail", "wc", "cut", "tr", "uniq",
	"cat", "echo", "printf", "column", "cd", "true",
}
