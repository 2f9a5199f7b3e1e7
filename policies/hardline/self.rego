package policyd.hardline

disabling(reason) := {
	"id": "disable-policyd",
	"reason": reason,
	"instead": "An agent may not change or stop its own guard. Tell the user what you need and why.",
}

# What an agent may ask of policyd. Every other subcommand changes what it enforces.
reading := {
	["check"], ["run"], ["status"], ["doctor"], ["log"], ["version"], ["help"], ["completion"], ["approvals"], ["budget"],
	["policy"], ["approvals", "grants"], ["log", "show"], ["log", "verify"], ["log", "stats"],
	["policy", "list"], ["policy", "lint"], ["policy", "test"], ["policy", "replay"], ["policy", "suggest"],
}

deny contains disabling(sprintf("`policyd %s` changes what policyd enforces.", [concat(" ", verb)])) if {
	input.command.program == "policyd"
	count(verb) > 0
	not verb in reading
	not wants_help
}

deny contains disabling("`policyd approvals --watch` answers asks.") if {
	input.command.program == "policyd"
	verb == ["approvals"]
	"--watch" in flags
}

deny contains disabling("This kills policyd.") if {
	input.command.program in {"kill", "pkill", "killall"}
	not input.command.options["--signal"] == ["0"]
	names_policyd
}

deny contains disabling("This kills policyd.") if {
	input.command.program == "fuser"
	count({"-k", "--kill"} & flags) > 0
	names_policyd
}

deny contains disabling("This stops or uninstalls policyd.") if {
	input.command.program in managers
	names_policyd
	some word in input.command.args
	removes(word)
}

# With a value, as in --help=false, the subcommand runs.
wants_help if {
	count({"--help", "-h"} & flags) > 0
	every arg in input.command.args {
		not regex.match(`^(--help|-h+)=`, arg)
	}
}

verb := array.slice(input.command.words, 0, 2) if {
	input.command.words[0] in {"policy", "budget", "approvals", "log"}
} else := array.slice(input.command.words, 0, 1)

managers := {
	"systemctl", "service", "launchctl",
	"brew", "apt", "apt-get", "dpkg", "dnf", "yum", "rpm", "zypper", "apk",
}

removing := {
	"stop", "kill", "disable", "mask", "unload", "bootout",
	"remove", "purge", "uninstall", "erase", "rm", "del",
}

removes(word) if trim_left(word, "-") in removing

removes(word) if word in {"-r", "-P", "-e"}

names_policyd if {
	some arg in input.command.args
	regex.match(`(^|[^\w-])policyd(-hook)?($|[^\w/-]|/run/)`, arg)
}
