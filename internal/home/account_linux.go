package home

import (
	"io"
	"os"
	"strings"
)

// accountHome does without os/user, which links cgo where it can.
func accountHome(uid string) string {
	accounts, _ := os.ReadFile("/etc/passwd") // without it, getent may still know
	if dir := homeIn(string(accounts), uid); dir != "" {
		return dir
	}
	return homeIn(askDirectory(uid), uid)
}

func homeIn(accounts, uid string) string {
	for line := range strings.Lines(accounts) {
		if fields := strings.Split(line, ":"); len(fields) == 7 && fields[2] == uid && !strings.HasPrefix(line, "#") {
			return fields[5]
		}
	}
	return ""
}

// askDirectory finds an account that LDAP or the like supplies. The caller's
// environment could steer the C library, so getent gets none.
func askDirectory(uid string) string {
	out, in, err := os.Pipe()
	if err != nil {
		return ""
	}
	defer out.Close()
	getent, err := os.StartProcess("/usr/bin/getent", []string{"getent", "passwd", uid},
		&os.ProcAttr{Env: []string{}, Files: []*os.File{nil, in, nil}})
	_ = in.Close()
	if err != nil {
		return ""
	}
	entry, _ := io.ReadAll(out) // a partial entry matches nothing
	_, _ = getent.Wait()
	return string(entry)
}
