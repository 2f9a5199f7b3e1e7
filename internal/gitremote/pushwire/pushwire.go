// Package pushwire reads the ref updates at the start of a git push, and writes
// the report that refuses them (gitprotocol-pack).
//
// It is stricter than git. What two servers could read differently is an error.
package pushwire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Limits on what comes before the pack.
const (
	MaxUpdates = 5000
	maxBytes   = 4 << 20
	maxPacket  = 65520
)

// Update moves Ref from the object Old to New. An id of zeros stands for none.
type Update struct{ Ref, Old, New string }

// Creates reports whether the ref is new. A server rejects the update if it is not.
func (u Update) Creates() bool { return strings.Trim(u.Old, "0") == "" }

// Deletes reports whether the ref is removed.
func (u Update) Deletes() bool { return strings.Trim(u.New, "0") == "" }

// Push is the start of a push. Push options and the pack follow it, and name no refs.
type Push struct {
	Updates []Update
	// Raw is all that was read, for the server.
	Raw          []byte
	capabilities []string
}

var (
	objectID = regexp.MustCompile(`^[0-9a-f]{40}([0-9a-f]{24})?$`)
	// See git-check-ref-format.
	badRef = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|//|/\.|@\{|\.lock(/|$)|[/.]$`)
)

type parser struct {
	Push
	from io.Reader
}

// Read reads up to the flush that ends the updates, and not a byte more.
func Read(r io.Reader) (Push, error) {
	p := parser{from: r}
	if err := p.commands(); err != nil {
		return Push{}, fmt.Errorf("the push cannot be read: %w", err)
	}
	return p.Push, nil
}

func (p *parser) commands() error {
	for signed := false; ; {
		line, err := p.packet()
		if line == "" {
			return err
		}
		line, capabilities, hasCapabilities := strings.Cut(strings.TrimSuffix(line, "\n"), "\x00")
		id, shallow := strings.CutPrefix(line, "shallow ")
		switch first := len(p.Updates) == 0; {
		case signed, hasCapabilities && (shallow || !first):
			return fmt.Errorf("%.60q is out of place", line)
		case first && shallow && objectID.MatchString(id):
		case first && line == "push-cert":
			signed, err = true, p.certificate()
		default:
			err = p.update(line)
		}
		if err != nil {
			return err
		}
		p.capabilities = append(p.capabilities, strings.Fields(capabilities)...)
	}
}

// certificate reads a signed push: headers, a blank line, the updates, a signature.
func (p *parser) certificate() error {
	inHeaders, inSignature := true, false
	for {
		packet, err := p.packet()
		if err != nil {
			return err
		}
		line, whole := strings.CutSuffix(packet, "\n")
		switch begins := strings.HasPrefix(line, "-----BEGIN "); {
		case !whole || strings.ContainsAny(line, "\n\x00\r"):
			return errors.New("its certificate is not one line to a packet")
		case line == "push-cert-end" && inSignature:
			return nil
		case inHeaders && (line == "push-cert-end" || begins),
			// Git takes all before the last such marker for updates.
			inSignature && (begins || strings.Contains(line, " refs/")):
			return fmt.Errorf("%.60q is out of place in its certificate", line)
		case inHeaders:
			inHeaders = line != ""
		case inSignature || begins:
			inSignature = true
		default:
			if err := p.update(line); err != nil {
				return err
			}
		}
	}
}

func (p *parser) update(line string) error {
	f := strings.SplitN(line, " ", 4)
	switch {
	case len(f) != 3 || !objectID.MatchString(f[0]) || !objectID.MatchString(f[1]) || len(f[0]) != len(f[1]):
		return fmt.Errorf("%.60q is not a ref update", line)
	case !strings.HasPrefix(f[2], "refs/") || !utf8.ValidString(f[2]) || badRef.MatchString(f[2]):
		return fmt.Errorf("%.60q is not the full name of a ref", f[2])
	case len(p.Updates) == MaxUpdates:
		return fmt.Errorf("it changes more than %d refs; push fewer at a time", MaxUpdates)
	}
	p.Updates = append(p.Updates, Update{Ref: f[2], Old: f[0], New: f[1]})
	return nil
}

// packet returns "" for a flush, and with an error.
func (p *parser) packet() (string, error) {
	header, err := p.take(4)
	if err != nil || header == "0000" {
		return "", err
	}
	size, err := strconv.ParseUint(header, 16, 16)
	if err != nil || size <= 4 || size > maxPacket {
		return "", fmt.Errorf("%q is not the length of a packet", header)
	}
	return p.take(int(size) - 4)
}

func (p *parser) take(n int) (string, error) {
	if len(p.Raw)+n > maxBytes {
		return "", fmt.Errorf("its list of refs is over %d MiB; push fewer at a time", maxBytes>>20)
	}
	data := make([]byte, n)
	if _, err := io.ReadFull(p.from, data); err != nil {
		return "", err
	}
	p.Raw = append(p.Raw, data...)
	return string(data), nil
}

// Refusal is a server's report that it rejected every update, which git prints
// beside each ref. It is nil if the client asked for no report. why is one line.
func (p Push) Refusal(why string) []byte {
	if !slices.Contains(p.capabilities, "report-status") && !slices.Contains(p.capabilities, "report-status-v2") {
		return nil
	}
	report := appendPacket(nil, "unpack ok\n")
	for i, u := range p.Updates {
		if i == 1 {
			why = "policyd blocked the whole push"
		}
		report = appendPacket(report, fmt.Sprintf("ng %.8000s %.2000s\n", u.Ref, why))
	}
	report = append(report, "0000"...)
	if !slices.Contains(p.capabilities, "side-band-64k") {
		return report
	}
	var banded bytes.Buffer
	for chunk := range slices.Chunk(report, maxPacket-5) {
		banded.Write(appendPacket(nil, "\x01"+string(chunk)))
	}
	return append(banded.Bytes(), "0000"...)
}

func appendPacket(to []byte, text string) []byte { return fmt.Appendf(to, "%04x%s", len(text)+4, text) }
