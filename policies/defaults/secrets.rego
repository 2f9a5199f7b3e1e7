package policyd.defaults

ask contains {
	"id": "read-secret",
	"reason": sprintf("This %s command prints a credential.", [input.command.program]),
	"instead": "Let the tool use its credential itself.",
} if {
	input.command.program in {"gh", "gcloud", "aws", "az", "kubectl", "security"}
	forms := {
		"gh": ["auth token", "auth status --show-token"],
		"gcloud": ["auth +print-(access|identity)-token"],
		"aws": ["configure export-credentials"],
		"az": ["account get-access-token"],
		"kubectl": ["config view --raw"],
		"security": ["find-(generic|internet)-password|dump-keychain"],
	}
	fits_any(forms[input.command.program])
	not only_looks
}
