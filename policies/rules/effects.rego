package policyd.rules

effect_matches(condition, effect) if {
	some pattern in condition.paths
	effect.type in pattern.types
	some path in names(effect, condition.loose)
	path != ""
	path_matches(pattern, path)
}

effect_matches(condition, effect) if {
	effect.type == "net"
	not effect.unknown
	some pattern in condition.hosts
	host_matches(pattern.name, effect)
	pattern.port in {0, effect.port}
	method_matches(pattern.methods, effect.method, condition.loose)
	url_path_matches(pattern.path, effect.url_path)
}

effect_matches(condition, effect) if {
	effect.type == "push"
	some pattern in condition.pushes
	effect.op in pattern.ops
	regex.match(pattern.ref, effect.ref)
}

# Only what tightens may go by a symlink's name, or by the directory that leads an unknown path.
names(effect, true) := [effect.path, effect.link]

names(effect, false) := [effect.path] if not effect.unknown

path_matches(pattern, path) if {
	not pattern.relative
	regex.match(pattern.regex, path)
}

path_matches(pattern, path) if {
	pattern.relative
	some tree in input.trees
	within(path, tree)
	regex.match(pattern.regex, trim_prefix(trim_prefix(path, tree), "/"))
}

bases(pattern) := [pattern.base] if not pattern.relative

bases(pattern) := [trim_suffix(concat("/", [tree, pattern.base]), "/") | some tree in input.trees] if pattern.relative

within(path, dir) if startswith(concat("", [path, "/"]), concat("", [trim_suffix(dir, "/"), "/"]))

host_matches("*", _)

host_matches("localhost", effect) if "loopback" in effect.tags

host_matches(name, effect) if name == effect.host

host_matches(name, effect) if {
	startswith(name, "*.")
	endswith(effect.host, trim_prefix(name, "*"))
}

method_matches([], _, _)

method_matches(methods, method, _) if method in methods

# When the method is unknown, a box leaves the last word to the proxy. With no box, doubt tightens.
method_matches(_, "", loose) if loose != input.boxed

url_path_matches("", _)

url_path_matches(pattern, path) if regex.match(pattern, path)
