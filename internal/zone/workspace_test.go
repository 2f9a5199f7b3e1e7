package zone_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/zone"
)

func TestFindWorkspace(t *testing.T) {
	home := zone.Resolve(t.TempDir())
	for _, args := range []string{
		"init", "init main", "-C main commit --allow-empty -m a", "-C main worktree add ../linked",
		"init lib", "-C lib commit --allow-empty -m a", "-C main submodule add ../lib sub",
		"init --separate-git-dir store apart", "init --bare bare.git", "-C main remote add origin https://example.com/a/b.git",
	} {
		git := exec.Command("git", strings.Fields("-c user.name=a -c user.email=a@example.com -c protocol.file.allow=always "+args)...)
		git.Dir, git.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
		if out, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v: %s", args, err, out)
		}
	}
	for dir, target := range map[string]string{"p1": "main/.git", "p2": "main/.git/worktrees/linked", "p3": "main/.git/modules/sub", "p4": "bare.git"} {
		write(t, home+"/"+dir+"/.git", "gitdir: ../"+target+"\n")
	}
	write(t, home+"/p5/a", "")
	must(t, os.Symlink("../main/.git", home+"/p5/.git"))
	write(t, home+"/main/.git/worktrees/planted/gitdir", home+"/lib/.git\n")

	for dir, want := range map[string]string{
		"": "[] []", "..": "[] []", "plain": "[~/plain] []",
		"main/a/b": "[~/main ~/linked] [~/main/.git]", "linked": "[~/linked ~/main] [~/main/.git]",
		"main/sub": "[~/main/sub] [~/main/.git/modules/sub]", "apart": "[~/apart] [~/store]",
		"p1": "[~/p1] []", "p2": "[~/p2] []", "p3": "[~/p3] []", "p4": "[~/p4] []", "p5": "[~/p5] []",
	} {
		w := zone.FindWorkspace(home+"/"+dir, home)
		if got := strings.ReplaceAll(fmt.Sprint(w.Trees, w.GitDirs), home, "~"); got != want {
			t.Errorf("%q: got %s, want %s", dir, got, want)
		}
	}

	remotes := zone.FindWorkspace(home+"/linked", home).Remotes
	for url, want := range map[string]bool{"https://example.com/a/b.git/info/refs": true, "https://example.com/a/bc.git": false, "http://example.com/a/b": false} {
		if len(remotes) != 1 || remotes[0].Serves(action.URLEffect("GET", url)) != want {
			t.Errorf("%v serving %s: want %v", remotes, url, want)
		}
	}
}
