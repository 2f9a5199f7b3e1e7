package rig

import (
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
)

// Terminal is a program running in tmux, for a test to read and type into.
type Terminal struct {
	m      *Machine
	socket string
}

// Terminal starts a program in a terminal that closes when the test ends.
func (m *Machine) Terminal(program string, args ...string) *Terminal {
	m.t.Helper()
	term := &Terminal{m, filepath.Join(m.Home, "tmux.sock")}
	term.tmux(append([]string{"new-session", "-d", "-x", "200", "-y", "80", m.Program(program)}, args...)...).OK()
	m.t.Cleanup(func() {
		if m.t.Failed() {
			m.t.Logf("the screen:\n%s", term.Screen())
		}
		term.tmux("kill-server")
	})
	return term
}

func (term *Terminal) tmux(args ...string) Result {
	term.m.t.Helper()
	return term.m.Run("tmux", append([]string{"-f", "/dev/null", "-S", term.socket}, args...)...)
}

// Screen returns the text on the screen, without blank lines.
func (term *Terminal) Screen() string {
	var lines []string
	for line := range strings.Lines(term.tmux("capture-pane", "-p", "-J").Stdout) {
		if line = strings.TrimRightFunc(line, unicode.IsSpace); line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

// Await waits for a text to appear on the screen.
func (term *Terminal) Await(text string) {
	term.m.t.Helper()
	term.m.Await(text+" on the screen", func() bool { return strings.Contains(term.Screen(), text) })
}

// Press sends keys by their tmux names, such as "Enter" or "C-c".
func (term *Terminal) Press(keys ...string) {
	term.m.t.Helper()
	term.tmux(append([]string{"send-keys"}, keys...)...).OK()
}

// Resize changes the size of the window.
func (term *Terminal) Resize(columns, rows int) {
	term.m.t.Helper()
	term.tmux("resize-window", "-x", strconv.Itoa(columns), "-y", strconv.Itoa(rows)).OK()
}
