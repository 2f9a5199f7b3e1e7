package policyd.hardline

shutdown := {"id": "shutdown", "reason": "This shuts down or restarts the machine.", "instead": by_hand}

deny contains shutdown if {
	input.command.program in {
		"shutdown", "reboot", "halt", "poweroff", "init", "telinit", "systemctl", "loginctl", "launchctl",
		"kill", "kexec", "osascript", "dbus-send", "busctl", "gdbus",
	}
	powers_off
	not only_looks
}

deny contains shutdown if {
	"system" in input.has
	some effect in input.effects
	effect.path == "/proc/sysrq-trigger"
	effect.type == "write"
}

power_verbs := {"poweroff", "reboot", "halt", "kexec", "soft-reboot", "rescue", "emergency"}

powers_off if {
	input.command.program in {"shutdown", "reboot", "halt", "poweroff"}
	count({"--cancel", "--show", "-k", "--wtmp-only"} & flags) == 0
}

powers_off if {
	input.command.program in {"init", "telinit"}
	input.command.words[0] in {"0", "6"}
}

powers_off if {
	input.command.program in {"systemctl", "loginctl", "launchctl"}
	input.command.words[0] in power_verbs
}

powers_off if {
	input.command.program == "systemctl"
	input.command.words[0] in {"start", "isolate"}
	some unit in input.command.words
	trim_suffix(unit, ".target") in power_verbs
}

powers_off if {
	input.command.program == "kexec"
	count({"-e", "--exec"} & flags) > 0
}

powers_off if {
	input.command.program == "osascript"
	some script in input.command.args
	regex.match(`(?i)^\s*tell app(lication)? "(System Events|Finder)" to (shut down|restart)\b`, script)
}

powers_off if {
	input.command.program in {"dbus-send", "busctl", "gdbus"}
	some method in input.command.args
	trim_prefix(method, "org.freedesktop.login1.Manager.") in {"PowerOff", "Reboot", "Halt"}
}

powers_off if {
	input.command.program == "kill"
	"1" in input.command.words
	not "--list" in flags
	object.get(input.command, ["options", "--signal"], ["TERM"])[0] in {"KILL", "TERM", "INT"}
}

flags contains flag if some flag in input.command.flags

only_looks if count({"--help", "--version", "--dry-run"} & flags) > 0
