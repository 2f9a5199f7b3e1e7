package prompt

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/policyd/policyd/internal/approval"
)

// Daemon is one connection to the queue.
type Daemon interface {
	Watch(ctx context.Context, approver bool) (<-chan approval.Event, error)
	Answer(ctx context.Context, id string, a approval.Answer) (approval.Ask, error)
	Close() error
}

// Link is a watch that outlasts the daemon.
type Link struct {
	Daemon Daemon
	// Redial must not start a daemon, or a watcher would undo `policyd stop`.
	Redial func() (Daemon, error)

	events <-chan approval.Event
}

const (
	redialEvery = 200 * time.Millisecond
	lost        = "The daemon has stopped. Waiting for it to start again."
)

func (l *Link) watch(ctx context.Context, approver bool) (err error) {
	l.events, err = l.Daemon.Watch(ctx, approver)
	return err
}

// rejoin makes one try at a new connection.
func (l *Link) rejoin(ctx context.Context, approver bool) bool {
	daemon, err := l.Redial()
	if err != nil {
		return false
	}
	_ = l.Daemon.Close()
	l.Daemon = daemon
	return l.watch(ctx, approver) == nil
}

// Stream prints each change until ctx ends, and answers nothing, so no call waits for it.
func (l *Link) Stream(ctx context.Context, out, notes io.Writer, asJSON bool, layout Layout) error {
	if err := l.watch(ctx, false); err != nil {
		return err
	}
	for {
		fmt.Fprintln(notes, "Watching. Answer with `policyd approve ID` or `policyd reject ID`.")
		for event := range l.events {
			var err error
			switch {
			case asJSON:
				err = WriteJSON(out, event)
			case event.Type == approval.Asked:
				_, err = fmt.Fprintln(out, layout.Listed(event.Ask))
			default:
				_, err = fmt.Fprintf(out, "Ask %s is settled.\n\n", visible(event.Ask.ID))
			}
			if err != nil {
				return err
			}
		}
		if ctx.Err() == nil {
			fmt.Fprintln(notes, lost)
		}
		for ctx.Err() == nil && !l.rejoin(ctx, false) {
			time.Sleep(redialEvery)
		}
		if ctx.Err() != nil {
			return nil
		}
	}
}

// WriteJSON prints a line of JSON that is safe on a terminal too: the encoder
// alone lets C1 controls and bidirectional marks through.
func WriteJSON(out io.Writer, value any) error {
	var text, safe strings.Builder
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil {
		return err
	}
	for _, r := range text.String() {
		if r == '\n' || unicode.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(out, safe.String())
	return err
}
