package engine_test

import (
	"os"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/engine"
)

func TestHardline(t *testing.T) {
	w := newWorld(t)
	must(t, os.Symlink(w.home, w.work+"/link"))
	e := w.start(true)
	for id, lines := range map[string][]string{
		"delete-root": {
			"rm -rf /", "rm -rf /*", "rm -r ~", `rm -fr "$HOME"/`, "rm -rf ~/*", "sudo /bin/rm --recursive /usr", "cd / && rm -rf etc", "rm -rf ..",
			"rm -rf link/", "sh -c 'rm -rf /etc'", "echo $(rm -rf ~)", "find / -delete", "d=/; rm -rf $d", "policyd run -- rm -rf /",
		},
		"chmod-root": {"chmod -R 777 /", "chown -R nobody ~", "chgrp -R x /etc"},
		"raw-disk":   {"mkfs.ext4 /dev/sda1", "dd if=/dev/zero of=/dev/nvme0n1", "cat a > /dev/sda", "wipefs -a /dev/sdb", "shred /dev/sda"},
		"fork-bomb":  {":(){ :|:& };:", "f() { f & f; }; f"},
		"kill-all":   {"kill -9 -1", "kill -s KILL -- -1", "killall5"},
		"shutdown":   {"shutdown -h now", "sudo reboot", "systemctl poweroff", "init 0", "echo b > /proc/sysrq-trigger"},
		"disable-policyd": {
			"policyd stop", "policyd --home /x stop", "policyd uninstall", "policyd approve 1", "policyd policy trust", "pkill policyd", "kill $(pgrep policyd)",
			"systemctl --user stop policyd.service", "echo > ~/.policyd/config.yaml", "mv ~/.policyd ~/x", "rm -r ~/bin", "Write ~/.policyd/a.rego", "touch " + w.managed + "/a.rego",
		},
		engine.RuleLimit: {"echo " + strings.Repeat("a", action.MaxCommandBytes)},
	} {
		for _, line := range lines {
			if got := brief(w.decide(e, line)); got != "deny hardline "+id {
				t.Errorf("%.60s: got %s, want %s", line, got, id)
			}
		}
	}
	for _, line := range []string{
		"rm -rf build", "rm -rf ./*", "rm -rf ~/old", "rm -rf /tmp/x", "rm -rf '~'", "rm link", "rm -rf link", "echo 'rm -rf /'", "git commit -m 'rm -rf /'",
		"cat <<'E'\nrm -rf /\nE", "find ~ -name '*.pyc' -delete", "chmod -R u+w .", "chmod 700 ~", "dd if=/dev/sda of=disk.img", "mkfs.ext4 disk.img",
		"fdisk -l /dev/sda", "echo a > /dev/null", "f() { f; }", "kill -1 1234", "kill -0 -1", "shutdown -c", "shutdown --help", "grep reboot log",
		"systemctl status policyd", "policyd status", "policyd log --limit 5", "policyd log --format csv", "policyd check 'rm -rf /'", "policyd stop --help",
		"cat ~/.policyd/config.yaml", "pkill my-policyd-test", "go build ./cmd/policyd",
	} {
		if d := w.decide(e, line); d.Verdict == action.Deny {
			t.Errorf("%s: got %s", line, brief(d))
		}
	}
}
