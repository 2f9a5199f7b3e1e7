package authoring

import (
	"embed"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

//go:embed starter
var starter embed.FS

// Started lists the files that Init wrote.
type Started struct {
	Files []string `json:"files"`
}

// Init writes the starter into dir. If any of it is there already, it writes nothing.
func Init(dir string) (Started, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return Started{}, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return Started{}, err
	}
	// The loader takes other spellings of the config's name, and refuses to choose between two.
	for _, entry := range entries {
		if name := strings.Replace(strings.ToLower(entry.Name()), ".yml", ".yaml", 1); name == "config.yaml" || name == "policy_test.yaml" {
			return Started{}, fmt.Errorf("%s exists, so nothing was written; to see the starter, give an empty directory", filepath.Join(dir, entry.Name()))
		}
	}
	files, _ := fs.Sub(starter, "starter")
	return Started{[]string{filepath.Join(dir, "config.yaml"), filepath.Join(dir, "policy_test.yaml")}}, os.CopyFS(dir, files)
}

// Print shows the report to a person.
func (s Started) Print(w io.Writer) {
	for _, file := range s.Files {
		say(w, "wrote %s", file)
	}
	say(w, "Edit them, then run `policyd policy lint` and `policyd policy test`.")
}
