package policyd.defaults

ask contains {
	"id": "publish",
	"outside": true,
	"reason": sprintf("This %s command publishes or withdraws a package for good.", [input.command.program]),
	"instead": "Check it with a dry run or by packing it, and leave the release to the user.",
} if {
	input.command.program in {
		"npm", "pnpm", "yarn", "bun", "deno", "jsr", "lerna", "changeset", "vsce", "ovsx", "cargo", "gem",
		"twine", "uv", "poetry", "pdm", "hatch", "flit", "dotnet", "nuget", "mvn", "mvnw", "gradle", "gradlew",
		"mix", "dart", "flutter", "pod", "helm",
	}
	forms := {
		"yarn": ["publish", "npm publish", "workspace .* publish", "workspace|workspaces +npm +publish"],
		"cargo": ["publish|yank", `\+.* publish|yank`],
		"gem": ["push|yank"],
		"twine": ["upload"],
		"dotnet": ["nuget push|delete"],
		"nuget": ["push|delete"],
		"mvn": ["+deploy(:.*)?|release:perform"],
		"gradle": ["+(.*:)?publish(Plugins|.*To.*(Repository|Central|Sonatype))?"],
		"mix": [`hex\.(publish|retire)`],
		"dart": ["pub publish"],
		"pod": ["trunk push|delete"],
		"helm": ["push"],
	}
	same_as := {"mvnw": "mvn", "gradlew": "gradle", "flutter": "dart"}
	tool := object.get(same_as, input.command.program, input.command.program)
	fits_any(object.get(forms, tool, ["publish|unpublish|deprecate"]))
	not only_looks
}

ask contains {
	"id": "publish",
	"outside": true,
	"reason": "This uploads a Python package, which cannot be undone.",
	"instead": "Check it with `twine check`, and leave the release to the user.",
} if {
	input.command.program in {
		"python", "python3",
		"python3.9", "python3.10", "python3.11", "python3.12", "python3.13", "python3.14",
	}
	words_fit(script_words(`twine|setup\.py`), [".* +upload"])
}

ask contains {
	"id": "publish",
	"outside": true,
	"reason": "This pushes an image to a registry, where others may run it at once.",
	"instead": "Build it without pushing, and leave the release to the user.",
} if {
	input.command.program in {"docker", "podman", "nerdctl", "docker-compose"}
	pushes_image
	not only_looks
}

pushes_image if fits_any(["push", "image|manifest|compose push", "build|buildx --push"])
