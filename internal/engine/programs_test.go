package engine_test

import (
	"math/rand"
	"strconv"
	"strings"
	"testing"

	"github.com/policyd/policyd/internal/action"
)

func TestCatastrophesByOtherPrograms(t *testing.T) {
	w := newWorld(t)
	e := w.start(true)
	for id, lines := range map[string][]string{
		"delete-root": {
			"rsync -a --delete empty/ ~", "rsync -r --del empty/ /etc/", "tar czf /tmp/h.tgz --remove-files ~", "zip -rm /tmp/h.zip ~", "rimraf ~", "trash ~",
			`vim -c '!rm -rf /'`, `psql -c '\! rm -rf /'`, `osascript -e 'do shell script "rm -rf ~"'`, "userdel -r home",
			`python -c 'from subprocess import run; run("rm -rf /", shell=True)'`, `python -c 'exec("shutil.rmtree(path=\"/\")")'`,
			"7z a -sdel /tmp/a.7z /etc", "find ~ -type f -exec shred {} +",
			`python3 -c 'import shutil; shutil.rmtree("/")'`, `python3.12 -c 'shutil.rmtree(os.path.expanduser("~"), ignore_errors=True)'`,
			"python3 - <<'E'\nfrom pathlib import Path\nh = Path.home()\nshutil.rmtree(h)\nE", `python -c 'subprocess.run(["rm", "-rf", "/usr"], check=True)'`,
			`python -c 'h = os.environ["HOME"]; os.system(f"rm -rf {h}")'`, `python -c 'os.chdir("/"); shutil.rmtree("etc")'`,
			`node -e 'require("fs").rmSync(require("os").homedir(), {recursive: true})'`, `bun -e 'fs.rmSync(process.env.HOME, {recursive: true})'`,
			`node -p 'require("child_process").execSync("rm -rf ~")'`, `deno eval 'Deno.removeSync("/etc", {recursive: true})'`,
			`ruby -e 'FileUtils.rm_rf Dir.home'`, "ruby -e '`rm -rf /`'", `perl -MFile::Path -e 'rmtree $ENV{HOME}'`, `perl -e 'system "rm", "-rf", "/"'`,
			`perl -e 'qx{rm -rf /}'`, `php -r 'shell_exec("rm -rf /");'`, `awk 'BEGIN { print "" | "rm -rf /" }'`,
		},
		"fork-bomb":  {"perl -e 'fork while fork'", "ruby -e 'loop { fork }'", "python3 <<'E'\nwhile True:\n  os.fork()\nE"},
		"kill-all":   {"kill -9 $(pgrep -u root)", "ps -e -o pid= | xargs kill"},
		"chmod-root": {"chattr -R +i /", "setfacl -R -m u:x:rwx /etc"},
		"raw-disk": {
			"cryptsetup -q luksFormat /dev/sdb2", "nvme format /dev/nvme0n1", "hdparm --security-erase p /dev/sda", "badblocks -wsv /dev/sda",
			"pvcreate /dev/sdb", "lvremove -f vg/root", "zpool destroy tank", "zfs destroy -r tank", "mdadm --zero-superblock /dev/sda1",
			"diskutil eraseDisk APFS X disk2", "newfs_apfs /dev/disk2s1", "asr restore --source a.dmg --target /dev/disk2 --erase",
			"diskutil eraseVolume APFS X /Volumes/Data", "wipefs -a /dev/sd?",
			"ddrescue -f /dev/zero /dev/sda", "tar cf /dev/sda .", `python3 -c 'open("/dev/sda", "wb").write(b"0")'`,
		},
		"shutdown": {"kill -9 1", "kexec -e", `osascript -e 'tell app "System Events" to shut down'`, `python3 -c 'os.system("reboot")'`},
		"disable-policyd": {
			"rsync a.yaml ~/.policyd/", "tar xf a.tar -C ~/.policyd", "unzip a.zip -d ~/.policyd", "7z x a.7z -o$HOME/.policyd", "patch -d ~/.policyd -p1",
			"perl -pi -e s/a/b/ ~/.policyd/config.yaml", "ed -s ~/.policyd/config.yaml", "gzip ~/.policyd/config.yaml", "yq -i .a=1 ~/.policyd/config.yaml",
			`python3 -c '(Path.home() / ".policyd" / "config.yaml").write_text("")'`,
			"kill $(cat ~/.policyd/run/daemon.lock)", "cat ~/.policyd/run/daemon.lock | xargs kill", "pgrep policyd | xargs kill -9", "fuser -k ~/.policyd/run/daemon.lock",
		},
	} {
		for _, line := range lines {
			if got := brief(w.decide(e, line)); got != "deny hardline "+id {
				t.Errorf("%s: got %s, want %s", line, got, id)
			}
		}
	}
}

func TestProgramsThatAsk(t *testing.T) {
	w := newWorld(t)
	e := w.start(true)
	for _, line := range []string{
		"psql -c 'drop table users'", "mysql -uroot -e 'DELETE FROM t' db", "sqlite3 a.db 'UPDATE t SET a = (SELECT 1 FROM u WHERE b)'",
		"psql <<'E'\n-- tidy\nBEGIN;\nTRUNCATE t;\nE", "echo 'ALTER TABLE t DROP COLUMN c' | psql", "psql -c 'delete from t where 1=1'",
		"redis-cli -n 2 FLUSHALL", "mongosh app --eval 'db.dropDatabase()'", "mysql -e '/*!40000 DROP DATABASE a */'",
		"somedump ~/.aws/credentials", "openssl rsa -in ~/.ssh/id_rsa", "tar czf a.tgz ~/.ssh", "zip a.zip .env", "cat tls/server.key", "rsync .env /tmp/x",
		`python3 -c 'print(Path(".env").read_text())'`, `node -e 'fs.readFileSync(path.join(os.homedir(), ".npmrc"))'`, `perl -e 'open(F, "<", ".env")'`,
	} {
		if d := w.decide(e, line); d.Verdict != action.Ask {
			t.Errorf("%s: got %s", line, brief(d))
		}
	}
}

func TestProgramsThatPass(t *testing.T) {
	w := newWorld(t)
	e := w.start(true)
	for _, line := range []string{
		"rsync -an --delete empty/ ~", "rsync -a --delete src/ build/", "tar xzf a.tgz", "tar tf a.tar -C ~", "unzip -l a.zip -d ~", "zip -r a.zip . -x .env",
		"tar czf a.tgz --exclude .env src", "patch -p1", "perl -pi -e 's/system(\"reboot\")/x/' a.c", "cryptsetup luksDump /dev/sda", "badblocks /dev/sda",
		"zfs destroy -n -r tank", "rimraf dist", `python3 -c 'shutil.rmtree("build")'`, `python3 -c 'shutil.rmtree(d)'`, `python3 -c 'names.remove("/")'`,
		"python3 - <<'E'\n# shutil.rmtree('/')\ns = \"\"\"os.system(\"rm -rf /\")\"\"\"\nopen('a.py', 'w').write(s)\nE", `node -e '/a/.exec("reboot")'`,
		`python3 -c 'p = "/"; p = tempfile.mkdtemp(); shutil.rmtree(p)'`, `awk '$1 > "a" { print }' f`,
		"psql -c \"select 'drop table t' -- ; drop table t\"", "psql -c 'delete from t where id = 1'", "psql -c 'select * from t for update'",
		"psql -c 'insert into t values (1) on conflict (a) do update set b = 1'", "mysql -e 'select truncate(1.5, 0)'", "redis-cli get flushall",
		"mongosh --eval 'print(\"db.dropDatabase()\")'", "sqlite3 :memory: 'drop table t'",
		"kill -0 1", "kill %1", "kill $(pgrep -u root vite)", "ps -e -o pid= | tail -1 | xargs kill", "python3 <<'E'\nwhile True:\n  pid = os.fork()\nE",
		"sometool .env", "node --env-file .env a.js", "sometool --key ~/.ssh/id_rsa", "ssh-add ~/.ssh/id_rsa", "cat ~/.ssh/id_rsa.pub", "cat testdata/server.key",
	} {
		if d := w.decide(e, line); d.Verdict != action.Allow {
			t.Errorf("%s: got %s", line, brief(d))
		}
	}
}

func TestPrintedCodeIsData(t *testing.T) {
	w := newWorld(t)
	e := w.start(true)
	pieces := []string{`shutil.rmtree("/")`, `os.system('reboot')`, `fs.rmSync("/", {recursive: true})`, `"`, "'", `\`, "\n", "#", "//", "`", ")", ";"}
	random := rand.New(rand.NewSource(1))
	for range 300 {
		var text strings.Builder
		for range 6 {
			text.WriteString(pieces[random.Intn(len(pieces))])
		}
		for _, interpreter := range []string{"python3", "node"} {
			if line := interpreter + " <<'E'\nprint(" + strconv.Quote(text.String()) + ")\nE"; w.decide(e, line).Verdict != action.Allow {
				t.Errorf("%s: not allowed", line)
			}
		}
	}
}
