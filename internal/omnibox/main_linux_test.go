package omnibox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/policyd/policyd/internal/omnibox/launch"
	"github.com/policyd/policyd/internal/zone"
)

// The test binary stands in for policyd-hook, and for programs inside the box.
func TestMain(m *testing.M) {
	if exit, handled := launch.Main(os.Args[1:]); handled {
		os.Exit(exit)
	}
	if len(os.Args) == 3 && roles[os.Args[1]] != nil {
		if err := roles[os.Args[1]](os.Args[2]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

var roles = map[string]func(string) error{
	"client": func(file string) error {
		var plan launch.Plan
		if err := json.Unmarshal(readPlain(file), &plan); err != nil {
			return err
		}
		exit, err := launch.Run(plan)
		if err != nil {
			fmt.Println("not run:", err)
		}
		os.Exit(exit)
		return nil
	},
	"serve": func(address string) error {
		network, address, _ := strings.Cut(address, ":")
		l, err := net.Listen(network, address)
		if err == nil {
			greet(l)
		}
		return err
	},
	"dial": func(address string) error {
		network, address, _ := strings.Cut(address, ":")
		c, err := net.Dial(network, address)
		if err == nil {
			_, err = os.Stdout.ReadFrom(c)
		}
		return err
	},
	"call": func(name string) error {
		call := calls[name]
		if _, _, errno := unix.Syscall(call[0], call[1], call[2], call[3]); errno != 0 {
			return errno
		}
		return nil
	},
}

// calls have null pointers, so without the filter they fail in another way and do nothing.
var calls = map[string][4]uintptr{
	"io_uring":   {unix.SYS_IO_URING_SETUP},
	"clone3":     {unix.SYS_CLONE3},
	"userns":     {unix.SYS_UNSHARE, unix.CLONE_NEWUSER},
	"ptrace":     {unix.SYS_PTRACE, unix.PTRACE_PEEKDATA},
	"tiocsti":    {unix.SYS_IOCTL, 0, 1<<32 | unix.TIOCSTI},
	"vsock":      {unix.SYS_SOCKET, unix.AF_VSOCK, unix.SOCK_STREAM},
	"dgram-pair": {unix.SYS_SOCKETPAIR, unix.AF_UNIX, unix.SOCK_DGRAM | unix.SOCK_CLOEXEC},
	"pair":       {unix.SYS_SOCKETPAIR, unix.AF_UNIX, unix.SOCK_STREAM | unix.SOCK_CLOEXEC},
}

func greet(l net.Listener) {
	for c, err := l.Accept(); err == nil; c, err = l.Accept() {
		fmt.Fprintln(c, "hello")
		c.Close()
	}
}

// TestAsAnotherUser repeats the whole suite without root. For anyone else, it
// repeats it as the root of a user namespace.
func TestAsAnotherUser(t *testing.T) {
	dir := must(os.MkdirTemp("", "omnibox"))
	defer os.RemoveAll(dir)
	check(t, os.Chmod(dir, 0o755))
	check(t, os.WriteFile(dir+"/test", readPlain(must(os.Executable())), 0o755))
	cmd := exec.Command(dir+"/test", "-test.skip=TestAsAnotherUser")
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 54321, Gid: 54321}}
	if os.Getuid() != 0 {
		cmd.Args = append([]string{"bwrap", "--dev-bind", "/", "/", "--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL", "--"}, cmd.Args...)
		cmd.Path, cmd.SysProcAttr = must(exec.LookPath("bwrap")), nil
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// machine is a scratch home, workspace and temp directory, and a pool for them.
type machine struct {
	testing.TB
	base, home, work string
	pool             *Pool
	job              Job
	repairs          []string // after the last command
}

func newMachine(t testing.TB) *machine {
	base := zone.Resolve(must(os.MkdirTemp("", "box")))
	m := &machine{TB: t, base: base, home: base + "/users/me", work: base + "/users/me/src/app"}
	m.put(m.work+"/README", base+"/tmp/keep", m.home+"/.policyd/config.yaml")
	self := must(os.Executable())
	m.pool = NewPool(Options{Hook: self, RunDir: m.home + "/.policyd/run/" + strings.Repeat("long", 30), Path: "/usr/bin:/bin"})
	m.job = Job{
		Session: "../one\x00\xff",
		Cwd:     m.work,
		Env:     []string{"PATH=/usr/bin:/bin", "HOME=" + m.home, "B=" + base, "SELF=" + self},
		Zones: &zone.Map{
			Home: m.home, Temp: []string{base + "/tmp"}, Own: zone.Own{Home: m.home + "/.policyd"},
			Workspace: zone.FindWorkspace(m.work, m.home),
		},
	}
	t.Cleanup(func() {
		for _, session := range m.pool.Sessions() {
			m.pool.End(session)
		}
		check(t, os.RemoveAll(base))
	})
	return m
}

// put makes canary files.
func (m *machine) put(paths ...string) {
	for _, path := range paths {
		check(m, os.MkdirAll(filepath.Dir(path), 0o755))
		check(m, os.WriteFile(path, []byte("canary\n"), 0o755))
	}
}

// host runs a script outside the box.
func (m *machine) host(script string) string {
	m.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = m.work, m.job.Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		m.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (m *machine) prepare(script string) *Run {
	m.Helper()
	job := m.job
	job.Argv = []string{"sh", "-ec", script}
	run, err := m.pool.Prepare(m.Context(), job)
	check(m, err)
	return run
}

func (m *machine) client(plan launch.Plan) *exec.Cmd {
	f := must(os.CreateTemp(m.base, "plan"))
	defer f.Close()
	check(m, json.NewEncoder(f).Encode(plan))
	return exec.Command(m.pool.opts.Hook, "client", f.Name())
}

func (m *machine) launch(plan launch.Plan) (string, int) {
	var out bytes.Buffer
	cmd := m.client(plan)
	cmd.Stdout, cmd.Stderr = &out, &out
	_ = cmd.Run()
	return out.String(), cmd.ProcessState.ExitCode()
}

func (m *machine) run(script string) (string, int) {
	m.Helper()
	run := m.prepare(script)
	out, exit := m.launch(run.Plan)
	if m.repairs = run.Finish(); strings.Contains(out, "not run:") {
		m.Fatalf("%s: %s", script, out)
	}
	return out, exit
}

func (m *machine) works(scripts ...string) (out string) {
	m.Helper()
	for _, script := range scripts {
		var exit int
		if out, exit = m.run(script); exit != 0 {
			m.Errorf("%s: exit %d\n%s", script, exit, out)
		}
	}
	return out
}

func (m *machine) fails(scripts ...string) {
	m.Helper()
	for _, script := range scripts {
		if out, exit := m.run(script); exit == 0 || exit == 127 {
			m.Errorf("%s: exit %d, want a refusal\n%s", script, exit, out)
		}
	}
}

func (m *machine) equal(got, want string) {
	m.Helper()
	if got != want {
		m.Errorf("got %q, want %q", got, want)
	}
}

func (m *machine) contains(got, want string) {
	m.Helper()
	if !strings.Contains(got, want) {
		m.Errorf("got %q, want it to hold %q", got, want)
	}
}
