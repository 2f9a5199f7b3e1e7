package prompt

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/policyd/policyd/internal/approval"
	"github.com/policyd/policyd/internal/plain"
)

// quiet is how long an ask must be on the screen, with no key pressed, before a
// key answers it. A key pressed sooner was meant for something else.
const quiet = 500 * time.Millisecond

const answerTimeout = 10 * time.Second

// answers has no Enter and no y, which a hand presses out of habit.
var answers = map[string]approval.Answer{
	"o": {Approve: true, Scope: approval.Once},
	"s": {Approve: true, Scope: approval.Session},
	"a": {Approve: true, Scope: approval.Always},
	"r": {},
}

// dialog shows one ask at a time.
type dialog struct {
	*Link
	out  io.Writer
	full bool

	queue   []approval.Ask
	skipped []string
	shown   *approval.Ask
	cut     bool
	arming  <-chan time.Time
	armed   bool
	retries <-chan time.Time
}

// Converse takes a person's answers from a terminal, until they quit or ctx ends.
func (l *Link) Converse(ctx context.Context, in *os.File, out io.Writer, full bool) error {
	before, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return err
	}
	defer func() { _ = term.Restore(int(in.Fd()), before) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return (&dialog{Link: l, out: out, full: full}).run(ctx, keysOf(ctx, in))
}

// keysOf yields what each read brings, so a paste or an arrow key is no single letter.
func keysOf(ctx context.Context, in io.Reader) <-chan string {
	keys := make(chan string)
	go func() {
		defer close(keys)
		for buf := make([]byte, 4096); ; {
			n, err := in.Read(buf)
			if err != nil {
				return
			}
			select {
			case keys <- string(buf[:n]):
			case <-ctx.Done():
				return
			}
		}
	}()
	return keys
}

// say prints a line. A raw terminal does not return the carriage by itself.
func (d *dialog) say(text string) {
	fmt.Fprint(d.out, strings.ReplaceAll(text+"\n", "\n", "\r\n"))
}

func (d *dialog) run(ctx context.Context, keys <-chan string) error {
	const watching = "Watching for asks. Calls wait for your answer; q quits."
	if err := d.watch(ctx, true); err != nil {
		return err
	}
	d.say(watching)
	for {
		select {
		case <-ctx.Done():
			return nil
		case key, open := <-keys:
			if !open || key == "q" || strings.ContainsAny(key, "\x03\x04") {
				return nil
			}
			d.press(ctx, key)
		case event, open := <-d.events:
			if open {
				d.take(event)
			} else if ctx.Err() == nil {
				d.dismiss(lost)
				d.queue, d.events, d.retries = nil, nil, time.Tick(redialEvery)
			}
		case <-d.retries:
			if d.rejoin(ctx, true) {
				d.retries = nil
				d.say(watching)
			}
		case <-d.arming:
			d.armed = true
			d.say(d.menu())
		}
		if d.shown == nil && len(d.queue) > 0 {
			next := max(slices.IndexFunc(d.queue, func(a approval.Ask) bool { return a.Waiting }), 0)
			d.show(d.queue[next], d.full)
			d.queue = slices.Delete(d.queue, next, next+1)
		}
	}
}

func (d *dialog) take(event approval.Event) {
	ask := event.Ask
	queued := slices.IndexFunc(d.queue, func(a approval.Ask) bool { return a.ID == ask.ID })
	current := d.shown != nil && d.shown.ID == ask.ID
	switch asked := event.Type == approval.Asked; {
	case current && asked:
		if d.shown.Waiting && !ask.Waiting {
			d.say("The call has stopped waiting. An approval now lets its retry pass.")
		}
		d.shown.Waiting = ask.Waiting
	case current:
		d.dismiss(fmt.Sprintf("Ask %s has expired, or was answered elsewhere.", visible(ask.ID)))
	case asked && queued >= 0:
		d.queue[queued] = ask
	case asked && (ask.Waiting || !slices.Contains(d.skipped, ask.ID)):
		d.queue = append(d.queue, ask)
	case queued >= 0:
		d.queue = slices.Delete(d.queue, queued, queued+1)
	}
}

func (d *dialog) show(ask approval.Ask, full bool) {
	text, cut := LayoutFor(d.out, full).Ask(ask)
	d.say("\n" + strings.TrimSuffix(text, "\n"))
	d.shown, d.cut, d.armed, d.arming = &ask, cut, false, time.After(quiet)
}

func (d *dialog) dismiss(why string) {
	d.say(why)
	d.shown, d.armed, d.arming = nil, false, nil
}

// offers reports whether an answer is open. Nobody approves what they have not been shown.
func (d *dialog) offers(a approval.Answer) bool {
	return !a.Approve || !d.cut && (a.Scope == approval.Once || !d.shown.OnceOnly)
}

func (d *dialog) menu() string {
	approve := "[o] once  [s] session  [a] always"
	if d.cut {
		approve = "[v] view all, to approve"
	} else if d.shown.OnceOnly {
		approve = "[o] once"
	}
	return fmt.Sprintf("Answer %s: %s  [r] reject  [k] skip", visible(d.shown.ID), approve)
}

func (d *dialog) press(ctx context.Context, key string) {
	answer, isAnswer := answers[key]
	switch {
	case d.shown == nil:
	case !d.armed:
		d.arming = time.After(quiet)
	case key == "k":
		d.skipped = append(d.skipped, d.shown.ID)
		d.dismiss("Skipped. It stays in `policyd approvals`.")
	case key == "v":
		d.show(*d.shown, true)
	case isAnswer && d.offers(answer):
		ctx, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		answer.Via = "watch"
		if _, err := d.Daemon.Answer(ctx, d.shown.ID, answer); err != nil {
			d.dismiss("Your answer was not taken: " + plain.Line(err.Error()))
		} else {
			d.dismiss(Outcome(d.shown.ID, answer))
		}
	}
}
