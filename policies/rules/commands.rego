package policyd.rules

any_command_matches(condition) if condition.commands == []

any_command_matches(condition) if names_command(condition)

# A pattern such as "sudo" or "uv run" also matches whatever runs under that wrapper.
any_command_matches(condition) if {
	some pattern in condition.commands
	pattern.flags == []
	some wrapper in input.command.wrappers
	words := split(wrapper, " ")
	leads(array.concat([pattern.program], pattern.words), words)
}

default names_command(_) := false

names_command(condition) if {
	some pattern in condition.commands
	regex.match(pattern.program, input.command.program)
	some words in readings(condition.loose)
	leads(pattern.words, words)

	every flag in pattern.flags {
		flag in input.command.flags
	}
	every wrapper in pattern.wrappers {
		wrapper in input.command.wrappers
	}
	every flag, values in pattern.options {
		every value in values {
			has_option(flag, value)
		}
	}
}

readings(false) := [input.command.words]

readings(true) := [input.command.words, input.sure_words]

leads(patterns, words) if {
	every i, pattern in patterns {
		regex.match(pattern, words[i])
	}
}

has_option(flag, pattern) if {
	some value in input.command.options[flag]
	regex.match(pattern, value)
}

# For a program with no table, "--flag value" reads as a flag and a word.
has_option(flag, pattern) if {
	some i, arg in input.command.args
	arg == flag
	regex.match(pattern, input.command.args[i + 1])
}
