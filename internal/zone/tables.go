package zone

// Tags that an effect's path can carry. They are part of the Rego input.
const (
	TagSecret        = "secret"           // holds keys, tokens or passwords
	TagHoldsSecrets  = "holds-secrets"    // a directory above one of home's credential stores
	TagSettings      = "harness-settings" // configures an agent or its guard
	TagNotes         = "harness-notes"    // an agent's own plans and memory
	TagStartup       = "startup"          // run by a shell or at login
	TagGitHooks      = "git-hooks"        // makes git run a program
	TagGitDir        = "git-dir"          // the workspace's repository, or its objects or refs
	TagPolicyd       = "policyd"          // one of policyd's own paths, or below one
	TagHoldsPolicyd  = "holds-policyd"    // a directory above one of policyd's own paths
	TagDisk          = "disk"             // a raw disk or partition
	TagHomeRoot      = "home-root"        // a home directory itself, or a directory above the user's
	TagSystemRoot    = "system-root"      // "/" or a system directory itself
	TagTempRoot      = "temp-root"        // a temp directory itself
	TagWorkspaceRoot = "workspace-root"   // the workspace itself, or a directory above it
)

// HomeSecrets are the credential stores below a home directory.
var HomeSecrets = []string{
	".ssh", ".gnupg", ".password-store", ".secrets", ".local/share/keyrings", ".pki", ".config/op", ".config/sops",
	".aws", ".azure", ".config/gcloud", ".oci", ".boto", ".s3cfg", ".config/doctl", ".config/rclone", ".fly",
	".kube", ".docker/config.json", ".config/containers/auth.json", ".config/helm/registry", ".vault-token",
	".terraformrc", ".terraform.d/credentials.tfrc.json", ".pulumi/credentials.json",
	".netrc", ".git-credentials", ".config/git/credentials", ".config/gh/hosts.yml", ".config/hub", ".config/glab-cli",
	".npmrc", ".yarnrc.yml", ".pypirc", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials",
	".m2/settings.xml", ".m2/settings-security.xml", ".gradle/gradle.properties", ".composer/auth.json",
	".config/composer/auth.json", ".nuget/NuGet/NuGet.Config", ".cache/huggingface/token",
	".pgpass", ".my.cnf", ".mylogin.cnf",
	".claude/.credentials.json", ".codex/auth.json", ".pi/agent/auth.json", ".gemini/oauth_creds.json",
	".config/github-copilot", ".local/share/opencode/auth.json",
	".mozilla", ".config/google-chrome", ".config/chromium", ".config/BraveSoftware",
	"Library/Keychains", "Library/Cookies", "Library/Application Support/Google/Chrome", "Library/Application Support/Firefox",
}

// SystemSecrets are patterns for the secrets outside any home.
var SystemSecrets = []string{"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh/ssh_host_*_key", "/proc/*/environ"}

// secretNames are patterns for the base names of files that hold secrets
// wherever they are. publicNames take precedence, in credential stores too.
var (
	secretNames = []string{
		".env", ".env.*", "*.env", ".netrc", ".git-credentials", ".pgpass", ".pypirc",
		"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk",
		"*.key", "*key.pem", "priv*.pem", "*.p12", "*.pfx", "*.ppk", "*.kdbx", ".dev.vars", ".vault-token",
		"credentials.json", "client_secret*.json", "service-account*.json", "service_account*.json",
		"secrets.json", "secrets.toml", ".secrets",
	}
	// fixtureDirs are the directories of a workspace in which a secret's name marks a made-up one.
	fixtureDirs = []string{"testdata", "fixtures", "__fixtures__", "test-fixtures", "node_modules"}
	publicNames = []string{
		"*.pub", "known_hosts*", "*.example", "*.sample", "*.template", "*.tmpl", "*.dist", "*.defaults", "*.schema",
		"example.env", "sample.env", "template.env", "go.env",
		"pub*.key", "pub*.pem", "*public*key.pem", ".env.example.*", ".env.*.[jt]s", ".env.[jt]s", ".env.md",
	}
)

// Guard is a path whose contents would later run, or be obeyed, outside the box.
type Guard struct {
	Path string // relative; it covers everything below it
	Tag  string
	// Open lists patterns, relative to Path, for what is not guarded after all.
	Open []string
}

// HomeGuards are the guarded paths below the user's home.
var HomeGuards = []Guard{
	{Path: ".claude", Tag: TagSettings, Open: []string{"plans", "todos", "agent-memory", "projects/*/memory"}},
	{Path: ".claude.json", Tag: TagSettings},
	{Path: ".codex", Tag: TagSettings, Open: []string{"memories"}},
	{Path: ".pi", Tag: TagSettings},
	{Path: ".gitconfig", Tag: TagGitHooks},
	{Path: ".config/git", Tag: TagGitHooks},
	{Path: ".profile", Tag: TagStartup},
	{Path: ".bashrc", Tag: TagStartup},
	{Path: ".bash_profile", Tag: TagStartup},
	{Path: ".bash_login", Tag: TagStartup},
	{Path: ".bash_logout", Tag: TagStartup},
	{Path: ".bash_aliases", Tag: TagStartup},
	{Path: ".zshrc", Tag: TagStartup},
	{Path: ".zshenv", Tag: TagStartup},
	{Path: ".zprofile", Tag: TagStartup},
	{Path: ".zlogin", Tag: TagStartup},
	{Path: ".config/fish", Tag: TagStartup},
	{Path: ".config/autostart", Tag: TagStartup},
	{Path: ".config/systemd", Tag: TagStartup},
	{Path: ".ssh", Tag: TagStartup},
	{Path: "Library/LaunchAgents", Tag: TagStartup},
}

// movedBy are the variables that move a harness's directory out of its place in HomeGuards.
var movedBy = map[string]string{"CLAUDE_CONFIG_DIR": ".claude", "CODEX_HOME": ".codex", "PI_CODING_AGENT_DIR": ".pi"}

// loginFiles hold a harness's credentials, in its directory.
var loginFiles = []string{".credentials.json", "auth.json"}

// ProjectGuards are the guarded entries of a work tree, or of any directory in it.
var ProjectGuards = []Guard{
	{Path: ".claude", Tag: TagSettings, Open: []string{"worktrees", "plans", "agent-memory", "agent-memory-local"}},
	{Path: ".mcp.json", Tag: TagSettings},
	{Path: ".codex", Tag: TagSettings},
	{Path: ".pi", Tag: TagSettings},
	{Path: ".policyd", Tag: TagSettings},
	{Path: ".husky", Tag: TagGitHooks},
	{Path: ".githooks", Tag: TagGitHooks},
}

// GitGuards are the guarded entries of a git directory, and of those of its
// submodules and linked worktrees.
var GitGuards = []string{"hooks", "config", "config.worktree", "commondir"}

// systemGuards are the administrator's locations of each harness.
var systemGuards = []string{"/etc/claude-code", "/etc/codex", "/Library/Application Support/ClaudeCode"}

// systemRoots are the directories that a machine does not survive the loss of.
var systemRoots = []string{
	"/", "/bin", "/boot", "/dev", "/etc", "/home", "/lib", "/lib32", "/lib64", "/media", "/mnt", "/nix", "/opt", "/proc",
	"/root", "/run", "/sbin", "/snap", "/srv", "/sys", "/usr", "/var",
	"/usr/bin", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/local", "/usr/sbin", "/usr/share", "/var/lib",
	"/Applications", "/Library", "/System", "/Users", "/Volumes", "/private", "/private/etc", "/private/var",
}

// disks are patterns for the names of block devices, and of memory, below /dev.
var disks = []string{
	"sd[a-z]*", "hd[a-z]*", "vd[a-z]*", "xvd[a-z]*", "nvme[0-9]*", "mmcblk*", "md[0-9]*", "dm-*", "nbd*", "rbd*", "pmem*",
	"[shv]d[*?[]*", "nvme[*?[]*", // a shell pattern that matches no device here yet
	"disk*", "rdisk*", "mapper", "md", "block", "root", "mem", "kmem", "port",
}

// streams are the paths that stand for no file, so that using them is no effect.
var streams = []string{
	"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty",
	"/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd/*", "/proc/self/fd/*",
}
