package omnibox

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/policyd/policyd/internal/zone"
)

// harmlessKey matches the git settings that name no program, no other settings
// and no other directory. Git gains settings that do, so the rest are undone.
var harmlessKey = regexp.MustCompile(`^(` + strings.Join([]string{
	`core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol|safecrlf)`,
	`core\.(quotepath|sparsecheckout|sparsecheckoutcone|untrackedcache|longpaths|abbrev|whitespace|compression|commentchar)`,
	`extensions\.(objectformat|refstorage|worktreeconfig|partialclone|relativeworktrees)`,
	`(user|author|committer)\.(name|email|useconfigonly)`,
	`branch\..+`,
	`remote\..+\.(url|pushurl|fetch|push|tagopt|prune|mirror|promisor|partialclonefilter|gh-resolved)`,
	`remote\.pushdefault`,
	`submodule\..+\.(url|active|branch|ignore|shallow)`,
	`submodule\.(active|recurse)`,
	`(advice|color|fetch|index|log|pack|push|rebase|rerere|status|feature)\..+`,
	`(commit|tag)\.(gpgsign|verbose|sort)`,
	`pull\.(rebase|ff)`,
	`merge\.(ff|conflictstyle|renames)`,
	`diff\.(algorithm|renames|renamelimit|colormoved)`,
	`gc\.auto`, `maintenance\.auto`, `init\.defaultbranch`, `http\.(postbuffer|version)`,
	`lfs\.(repositoryformatversion|.+\.access|.+\.locksverify)`,
}, "|") + `)$`)

// harmless judges an entry of `git config --list --null`: a key, then a newline and a value.
func harmless(entry string) bool {
	key, value, _ := strings.Cut(entry, "\n")
	// "helper::address" runs a program.
	runs := strings.HasPrefix(value, "-") || remoteHelper.MatchString(value) && !strings.HasSuffix(key, ".description")
	return harmlessKey.MatchString(key) && !runs
}

var remoteHelper = regexp.MustCompile(`^[\w+.-]+::`)

// remoteURL returns the URL in an entry that names a remote on another machine, or "".
func remoteURL(entry string) string {
	key, value, _ := strings.Cut(entry, "\n")
	if _, far := zone.ParseRemote(value); far && strings.HasPrefix(key, "remote.") && strings.HasSuffix(key, "url") {
		return value
	}
	return ""
}

// siftGitConfig compares two versions of a git config file. If anything but
// harmless settings changed, it names those keys and returns a file that has
// the new harmless settings and the old others.
func (p *Pool) siftGitConfig(git, before, after string) (kept string, undone []string, err error) {
	var lists [2][]string
	harmless := func(entry string) bool {
		// The next session would reach a new remote with the user's key. A fresh clone keeps its own.
		if url := remoteURL(entry); url != "" && before != "" && !slices.ContainsFunc(lists[0], func(old string) bool { return remoteURL(old) == url }) {
			return false
		}
		// A submodule's names the work tree that points back at it.
		if tree, ok := strings.CutPrefix(entry, "core.worktree\n"); ok && !filepath.IsAbs(tree) {
			return zone.GitDirOf(zone.Resolve(git+"/"+tree)) == git
		}
		return harmless(entry)
	}
	for i, text := range []string{before, after} {
		// Only git knows exactly how git reads the file.
		out, err := p.git("/", text, "config", "--file", "-", "--no-includes", "--list", "--null")
		if err != nil {
			return "", nil, err
		}
		lists[i] = strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
	}
	old := slices.DeleteFunc(slices.Clone(lists[0]), harmless)
	current := slices.DeleteFunc(slices.Clone(lists[1]), harmless)
	for _, entry := range slices.Concat(current, old) {
		key, _, _ := strings.Cut(entry, "\n")
		other := func(e string) bool { return e != key && !strings.HasPrefix(e, key+"\n") }
		if !slices.Contains(undone, key) && !slices.Equal(slices.DeleteFunc(slices.Clone(old), other), slices.DeleteFunc(slices.Clone(current), other)) {
			undone = append(undone, key)
		}
	}
	safe := slices.DeleteFunc(lists[1], func(entry string) bool { return !harmless(entry) })
	if slices.Equal(safe, slices.DeleteFunc(slices.Clone(lists[0]), func(entry string) bool { return !harmless(entry) })) {
		return before, undone, nil // with its comments
	}
	return formatGitConfig(append(safe, old...)), undone, nil
}

var gitQuoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func formatGitConfig(entries []string) string {
	var out strings.Builder
	last := ""
	for _, entry := range entries {
		key, value, hasValue := strings.Cut(entry, "\n")
		dot := strings.LastIndex(key, ".")
		if dot < 0 {
			continue // git ignores a key outside any section
		}
		header := key[:dot]
		if section, sub, ok := strings.Cut(header, "."); ok {
			header = section + ` "` + gitQuoter.Replace(sub) + `"`
		}
		if header != last {
			fmt.Fprintf(&out, "[%s]\n", header)
		}
		last = header
		if out.WriteString("\t" + key[dot+1:]); hasValue {
			out.WriteString(` = "` + gitQuoter.Replace(value) + `"`)
		}
		out.WriteString("\n")
	}
	return out.String()
}
