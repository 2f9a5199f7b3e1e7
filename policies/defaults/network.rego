package policyd.defaults

ask contains {
	"id": "unknown-host",
	"effect": i,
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
