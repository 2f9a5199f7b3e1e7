package policyd.defaults

ask contains {
	"id": "persistence",
	"outside": true,
	"reason": sprintf("This %s command changes what runs later, outside the box.", [input.command.program]),
	"instead": "Run the job now, or write the entry to a file for the user to install.",
} if {
	input.command.program in {"crontab", "at", "batch"}
	not has_any({"--list", "--remove"})
	not only_looks
}

ask contains {
	"id": "persistence",
	"outside": true,
	"reason": sprintf("This %s command installs a service that outlives the session.", [input.command.program]),
	"instead": "Run the program in the background for now, or write the service's file for the user to install.",
} if {
	input.command.program in {"systemctl", "launchctl", "loginctl", "brew", "pm2", "update-rc.d"}
	installs_service
	not only_looks
}

installs_service if {
	forms := {
		"systemctl": ["enable|reenable|link|preset|preset-all|edit|add-wants|add-requires"],
		"launchctl": ["load|bootstrap|enable|submit"],
		"loginctl": ["enable-linger"],
		"brew": ["services start"],
		"pm2": ["startup"],
		"update-rc.d": ["+defaults|enable"],
	}
	fits_any(forms[input.command.program])
}
