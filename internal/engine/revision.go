package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/config"
	"github.com/policyd/policyd/internal/pattern"
	"github.com/policyd/policyd/internal/ruleset"
)

// maxFileBytes bounds one policy file.
const maxFileBytes = 4 << 20

// Files are the texts of one directory's policy, by path.
type Files map[string]string

// Revision is one directory's policy, compiled.
type Revision struct {
	// Digest covers the files' names and contents, and ID is its start. Both are empty when there are no files.
	ID, Digest string

	Files  Files
	Config *config.File
	Rules  []*pattern.Rule
	Index  *pattern.Index // of Rules
	Rego   *ruleset.Set   // nil when there is no Rego
}

// isPolicyFile passes over hidden files, where editors keep their swap and lock files.
func isPolicyFile(name string) bool {
	name = strings.ToLower(name)
	return name == "config.yaml" || name == "config.yml" || strings.HasSuffix(name, ".rego") && !strings.HasPrefix(name, ".") && !ruleset.IsTest(name)
}

// ReadFiles reads the policy files of a directory. A missing one has none.
func ReadFiles(dir string) (Files, error) {
	files := Files{}
	entries, err := os.ReadDir(dir + "/")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, &config.Error{File: dir, Message: "cannot read the directory: " + cause(err)}
	}
	for _, entry := range entries {
		if !isPolicyFile(entry.Name()) {
			continue
		}
		name := filepath.Join(dir, entry.Name())
		if files[name], err = ReadText(name); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// ReadText reads one file that a person wrote. Its error is a *config.Error.
func ReadText(name string) (string, error) {
	// A project could plant a FIFO, or a link to a device.
	if info, err := os.Stat(name); err == nil && (!info.Mode().IsRegular() || info.Size() > maxFileBytes) {
		return "", &config.Error{File: name, Message: "a policy file must be an ordinary file of at most 4 MiB"}
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return "", &config.Error{File: name, Message: "cannot read the file: " + cause(err)}
	}
	return config.Text(name, data)
}

func cause(err error) string {
	if inner := errors.Unwrap(err); inner != nil {
		return inner.Error()
	}
	return err.Error()
}

// Names lists the files in order.
func (f Files) Names() []string { return slices.Sorted(maps.Keys(f)) }

// Digest is the SHA-256 of the files' base names and contents, or "" for no files.
func (f Files) Digest() string {
	if len(f) == 0 {
		return ""
	}
	sum := sha256.New()
	for _, name := range f.Names() {
		fmt.Fprintf(sum, "%s\x00%s\x00", filepath.Base(name), f[name])
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// Compile compiles a directory's files, with "~" standing for userHome. Its error is a *config.Error.
func Compile(files Files, userHome string) (*Revision, error) {
	digest := files.Digest()
	r := &Revision{ID: short(digest), Digest: digest, Files: files, Config: new(config.File)}
	modules, configName := map[string]string{}, ""
	var err error
	for _, name := range files.Names() {
		if strings.EqualFold(filepath.Ext(name), ".rego") {
			modules[name] = files[name]
			continue
		}
		if configName != "" {
			return nil, &config.Error{File: name, Message: "there is also " + configName + "; keep one of them"}
		}
		configName = name
		if r.Config, err = config.Parse(name, files[name]); err != nil {
			return nil, err
		}
	}
	for _, written := range r.Config.Rules {
		for _, one := range splitAllow(written) {
			rule, err := pattern.Compile(configName, one, userHome)
			if err != nil {
				return nil, err
			}
			r.Rules = append(r.Rules, rule)
		}
	}
	r.Index = pattern.NewIndex(r.Rules)
	if len(modules) > 0 {
		r.Rego, err = ruleset.Compile(modules)
	}
	return r, err
}

// splitAllow gives each command of an allow a rule of its own, so that a wrapper
// named in one is not allowed for the others.
func splitAllow(r config.Rule) []config.Rule {
	if verdict, when := r.Verdict(); verdict != action.Allow || len(when.Command) < 2 {
		return []config.Rule{r}
	}
	var rules []config.Rule
	for _, command := range r.Allow.Command {
		one, when := r, *r.Allow
		when.Command, one.Allow = []string{command}, &when
		rules = append(rules, one)
	}
	return rules
}

func short(digest string) string { return digest[:min(len(digest), 12)] }

// RegoRules lists the deny, ask and allow rules of the Rego files.
func (r *Revision) RegoRules() []ruleset.Rule {
	if r.Rego == nil {
		return nil
	}
	return r.Rego.Rules
}
