package endpoint

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLongAndStalePath(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 50))
	path := filepath.Join(dir, "s.sock")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(os.Mkdir(dir, 0o700))
	stale, err := Listen(path)
	check(err)
	check(stale.Close())
	if _, err := Dial(path); err == nil {
		t.Fatal("dialled a socket that nobody listens on")
	}

	file, err := Listen(path)
	check(err)
	l, err := net.FileListener(file)
	check(err)
	client, err := Dial(path)
	check(err)
	server, err := l.Accept()
	check(err)
	_, err = io.WriteString(server, "hello")
	check(err)
	check(server.Close())
	if got, _ := io.ReadAll(client); string(got) != "hello" {
		t.Fatalf("read %q", got)
	}
}
