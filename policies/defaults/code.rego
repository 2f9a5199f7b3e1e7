package policyd.defaults

ask contains {
	"id": "downloaded-code",
	"reason": "This runs text from the network that nobody has read.",
	"instead": "Save it to a file, read it, and then run the file. Or install it with a package manager.",
} if {
	"downloaded-code" in input.command.traits
}

ask contains {
	"id": "decoded-code",
	"reason": "This runs text that is encoded, which hides what it does.",
	"instead": "Write the commands out.",
} if {
	"decoded-code" in input.command.traits
}

ask contains {
	"id": "unknown-code",
	"reason": "This gives a shell commands that cannot be worked out from the line.",
	"instead": "Write the commands out, or assign the variable in the same command.",
} if {
	"unknown-code" in input.command.traits
	input.command.program in {
		"eval", "source", ".", "trap",
		"sh", "bash", "zsh", "dash", "ksh", "ash",
		"awk", "gawk", "mawk",
	}
	not "downloaded-code" in input.command.traits
	not "decoded-code" in input.command.traits
	wholly_unknown

	# Leaving the box is asked about already.
	not input.outside
}

ask contains {
	"id": "unparsed",
	"reason": "This is not shell that policyd can read, so what it does is unknown.",
	"instead": "Check its quotes and brackets, or split it into simpler commands.",
} if {
	"unparsed" in input.command.traits
}

# A script with a variable somewhere in it, or `eval "$(tool init)"`, is everyday
# work. These are not: a script from a pipe, one that is only a variable, and the
# output of anything more involved than one plain command.
wholly_unknown if not input.command.words[0]

wholly_unknown if regex.match(`^\$\{?(\w+|[@*])\}?$`, input.command.words[0])

wholly_unknown if {
	code := concat(" ", input.command.words)
	regex.match(`^[$<]\(`, code)
	not regex.match(`^[$<]\(["$~{}/\w.-]+( [\w./=+-]+)*( 2> ?/dev/null)?\)$`, code)
}

wholly_unknown if input.command.program in {"awk", "gawk", "mawk"}
