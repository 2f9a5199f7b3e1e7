// Demo shows policyd at work: the real daemon, box and proxy, in a scratch home,
// against a local TLS server. It checks each thing that it claims, and exits 1
// if one is untrue. Run it with "make demo".
package main

import (
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/policyd/policyd/test/rig/scratch"
	"github.com/policyd/policyd/test/rig/website"
	"golang.org/x/term"
)

func main() {
	bin := flag.String("bin", "bin", "the `directory` that holds policyd and policyd-hook")
	flag.Parse()
	if err := run(os.Stdout, *bin, term.IsTerminal(1) && os.Getenv("NO_COLOR") == ""); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// demo is the stage on which the scenes play.
type demo struct {
	home   *scratch.Home
	site   *website.Site
	secret string

	out    io.Writer
	colour bool
	err    error // every claim that was untrue
}

func run(out io.Writer, bin string, colour bool) (err error) {
	d := &demo{out: out, colour: colour, secret: "secret-" + rand.Text()}
	if d.home, err = scratch.New(bin); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.home.Close()) }()
	if d.site, err = website.Serve(http.HandlerFunc(d.whoami)); err != nil {
		return err
	}
	defer d.site.Close()
	for path, text := range d.files() {
		if err := d.home.Write(path, text); err != nil {
			return err
		}
	}
	d.play()
	return d.err
}

// whoami is the API. It is careless enough to repeat the token that it was sent.
func (d *demo) whoami(w http.ResponseWriter, r *http.Request) {
	sent := r.Header.Get("Authorization")
	if sent != "Bearer "+d.secret {
		http.Error(w, "Wrong token.", http.StatusUnauthorized)
		return
	}
	fmt.Fprintf(w, "Welcome, Ada. You sent: %s\n", sent)
}

const (
	bold  = "1"
	dim   = "2"
	red   = "31"
	green = "32"
)

func (d *demo) print(style, indent, text string) {
	for line := range strings.Lines(strings.ReplaceAll(text, d.home.Dir, "~")) {
		line = strings.TrimSuffix(line, "\n")
		if d.colour && style != "" {
			line = "\x1b[" + style + "m" + line + "\x1b[0m"
		}
		fmt.Fprintln(d.out, indent+line)
	}
}

func (d *demo) scene(title string) {
	fmt.Fprintln(d.out)
	d.print(bold, "", title)
}

// enter shows a command line, runs it, shows what it printed, and returns that with its exit status.
func (d *demo) enter(line string) (output string, exit int) {
	d.print("", "  $ ", line)
	text, err := d.home.Command("/bin/sh", "-c", line).CombinedOutput()
	d.print(dim, "    ", string(text))
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return string(text), failed.ExitCode()
	}
	d.err = errors.Join(d.err, err)
	return string(text), 0
}

func (d *demo) claim(text string, holds bool) {
	if holds {
		d.print(green, "  ", "✓ "+text)
		return
	}
	d.print(red, "  ", "✗ "+text)
	d.err = errors.Join(d.err, errors.New("untrue: "+text))
}

func (d *demo) exists(path string) bool {
	_, err := os.Stat(filepath.Join(d.home.Dir, path))
	return err == nil
}
