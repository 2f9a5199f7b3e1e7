package action

// Part is the unit that policy judges: one simple command of a line after
// unwrapping, or the whole of an action that is not a command.
type Part struct {
	// Text is the part as a person would recognise it.
	Text string `json:"text,omitempty"`
	// Command is nil for a tool call, and for redirects that belong to no command.
	Command *Command `json:"command,omitempty"`
	Effects []Effect `json:"effects,omitempty"`
	// Guessed marks a command that an unknown program might run, because the
	// program was given its words. Only the hardline sees it, and only to ask.
	Guessed bool `json:"guessed,omitempty"`
}

// Command is a simple command with its words expanded and its flags normalised.
// A stretch of a word that cannot be known is kept as written ("$NAME").
type Command struct {
	// Program is the base name of what runs: "rm" for /bin/rm. It is empty when
	// the name cannot be known.
	Program string `json:"program"`
	// Path is the program's name as written, when that has a slash in it.
	Path string `json:"-"`
	// Args are the words after the program, in order.
	Args []string `json:"args,omitempty"`
	// Words are the Args that are neither flags nor flags' values, subcommands first.
	Words []string `json:"words,omitempty"`
	// SureWords is Words less each word that follows a flag of unknown arity,
	// and so may be that flag's value. It is nil when there is no such word.
	SureWords []string `json:"-"`
	// Subcommand is Words[0], under its usual name, for a program that has subcommands.
	Subcommand string `json:"subcommand,omitempty"`
	// Flags are the flags given, unbundled and without values. A known flag has
	// one spelling, its long one if it has one: "-rf" gives "--recursive" and
	// "--force". A bare "--" is listed too.
	Flags []string `json:"flags,omitempty"`
	// Options holds the values given to each of Flags.
	Options map[string][]string `json:"options,omitempty"`
	// Wrappers are the programs that this one runs under, outermost first.
	Wrappers []string `json:"wrappers,omitempty"`
	// Env holds the variables that the line sets for this command.
	Env map[string]string `json:"env,omitempty"`
	// Cwd is where it runs, or empty if that is unknown.
	Cwd string `json:"cwd,omitempty"`
	// Traits are facts about the command that its words do not show.
	Traits []string `json:"traits,omitempty"`
}

// Traits of a command.
const (
	// TraitUnparsed: the text is not shell that policyd can read.
	TraitUnparsed = "unparsed"
	// TraitSelfSpawning: a function that calls itself in a pipeline or in the background.
	TraitSelfSpawning = "self-spawning"
	// TraitUnknownCode: the program's name, or the text given to a shell or eval, cannot be known.
	TraitUnknownCode = "unknown-code"
	// TraitDownloadedCode: it runs text that the line fetched from a host.
	TraitDownloadedCode = "downloaded-code"
	// TraitDecodedCode: it runs text that the line decoded, decrypted or unpacked.
	TraitDecodedCode = "decoded-code"
	// TraitDestroysData: it drops or empties a database, a table or a data set.
	TraitDestroysData = "destroys-data"
	// TraitSignalsAll: it sends a terminating signal to every process that it can reach.
	TraitSignalsAll = "signals-all"
)
