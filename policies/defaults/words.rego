package policyd.defaults

# A form is tokens separated by spaces, all of which the command must fit:
#   down|rm   a regular expression for the word in the same position
#   +delete   one for a word in any position
#   --force   a flag, in its usual spelling; flags come last
fits_any(forms) if words_fit(object.get(input.command, "words", []), forms)

words_fit(words, forms) if {
	some form in forms
	every i, token in split(form, " ") {
		fits(words, i, token)
	}
}

fits(words, i, token) if {
	startswith(token, "-")
	has(token)
} else if {
	startswith(token, "+")
	some word in words
	is(word, trim_prefix(token, "+"))
} else if {
	not startswith(token, "+")
	is(words[i], token)
}

is(word, pattern) if regex.match(concat("", ["^(?:", pattern, ")$"]), word)

has(flag) if flag in input.command.flags

has_any(flags) if {
	some flag in input.command.flags
	flag in flags
}

only_looks if {
	some flag in input.command.flags
	flag in {"--help", "--dry-run"}
	not switched_off(flag)
}

# After a subcommand, --version mostly names the version to act on.
only_looks if {
	has("--version")
	not input.command.words[0]
}

only_looks if input.command.subcommand == "help"

switched_off(flag) if {
	some value in input.command.options[flag]
	lower(value) in {"none", "false", "f", "0"}
}

# What an interpreter is given from the first argument that names one of the
# scripts on, less flags: "manage.py flush" of "python -u app/manage.py flush".
script_words(scripts) := [regex.replace(arg, `^.*/`, "") |
	some arg in array.slice(input.command.args, start, count(input.command.args))
	not startswith(arg, "-")
] if {
	not has_argument({"-h", "--help", "--dry-run", "--plan", "--sql", "--pretend"})
	start := min({i | some i, arg in input.command.args; is(arg, concat("", ["(?:.*/)?(?:", scripts, ")"]))})
}

has_argument(names) if {
	some arg in input.command.args
	arg in names
}
