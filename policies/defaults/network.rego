package policyd.defaults

ask contains {
	"id": "unknown-host",
	"effect": i,
	"outside": bypasses_proxy(effect),
	"reason": sprintf("This reaches %s, which no rule allows.", [address(effect)]),
	"instead": sprintf("The user can add `- allow: {net: \"%s\"}` to policyd's config.yaml.", [address(effect)]),
} if {
	"net" in input.has
	input.kind in {"command", "request"}
	some i, effect in input.effects
	effect.type == "net"
	not effect.unknown
	not expected(effect)
}

# The proxy carries HTTP, so an approval of anything else is of no use in the box.
default bypasses_proxy(_) := false

bypasses_proxy(effect) if {
	input.kind == "command"
	effect.port in {22, 9418}
}

bypasses_proxy(_) if input.command.program in {"ssh", "scp", "sftp", "rsync", "nc", "ncat", "netcat", "socat", "telnet"}

bypasses_proxy(effect) if contains(input.line, sprintf("/dev/tcp/%s/", [effect.host]))

expected(effect) if {
	some tag in effect.tags
	tag in {"registry", "remote"}
}

# A command's loopback is its own box's. One that arrives at the proxy is the host's.
expected(effect) if {
	input.kind == "command"
	"loopback" in effect.tags
}

address(effect) := effect.host if {
	effect.port in {0, 80, 443}
} else := sprintf("%s:%d", [effect.host, effect.port])
