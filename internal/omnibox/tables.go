package omnibox

// visible are the dot entries of home that a box may read. The credential stores
// inside them, which package zone lists, stay hidden.
var visible = []string{
	// Toolchains and version managers.
	".asdf", ".bun", ".cabal", ".cargo", ".deno", ".dotnet", ".fnm", ".gem", ".ghcup", ".goenv", ".gvm", ".jenv", ".julia",
	".linuxbrew", ".nix-profile", ".nodenv", ".npm-global", ".nvm", ".opam", ".pixi", ".pyenv", ".rbenv", ".rustup", ".rvm",
	".rye", ".sdkman", ".venv", ".virtualenvs", ".volta", ".yarn", ".conda/envs", ".config/nvm",
	".local/bin", ".local/go", ".local/include", ".local/lib", ".local/pipx", ".local/share/fnm", ".local/share/mise",
	".local/share/pipx", ".local/share/pnpm", ".local/share/uv/python", ".local/share/uv/tools", ".local/share/virtualenvs",
	".local/state/fnm_multishells", ".cache/ms-playwright",
	// The harnesses' own programs.
	".claude/local", ".local/share/claude", ".codex/bin", ".pi/agent/bin",
	// Settings that tools need. Shell start-up files are absent: people export keys in them.
	".gitconfig", ".gitignore", ".gitignore_global", ".gitattributes", ".config/git", ".config/go", ".config/mise",
	".editorconfig", ".inputrc", ".terminfo", ".tool-versions",
}

// caches are the directories below home that a box may write. One that is missing
// is made, if its tool's directory is there.
var caches = []string{
	".cache/go-build", "go/pkg", ".npm/_cacache", ".cache/yarn", ".cache/node-gyp", ".cache/pnpm", ".local/share/pnpm/store",
	".bun/install/cache", ".cache/deno", ".cache/pip", ".cache/uv", ".cargo/registry", ".cargo/git", ".m2/repository",
	".gradle/caches", ".nuget/packages", ".cache/composer", ".cache/ccache",
	"Library/Caches/go-build", "Library/Caches/pip",
}

// scratches are directories of home that tools expect to write. Unless the box
// shows the real one, the session gets its own, so a first build works and
// leaves nothing in home.
var scratches = []string{".cache", ".npm", "go"}

// hiddenSystem holds keyrings, agents' sockets and container logins.
var hiddenSystem = []string{"/run/user"}
