// Package notify tells a person who is not watching that an ask waits: on the
// desktop, and by a webhook. It never holds up a decision.
package notify

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/approval"
	"github.com/policyd/policyd/internal/plain"
)

const (
	// An outlet sends burst notices at once, and after that one each interval.
	burst    = 5
	interval = 10 * time.Second
	timeout  = 5 * time.Second

	maxCommand = 1000
	maxName    = 256
)

// notice is what leaves the daemon: no more than tells one ask from another.
type notice struct {
	Event   string       `json:"event"`
	ID      string       `json:"id"`
	Time    time.Time    `json:"time"`
	Harness string       `json:"harness"`
	Session string       `json:"session"`
	Tool    string       `json:"tool"`
	Command string       `json:"command,omitempty"`
	Hosts   []string     `json:"hosts,omitempty"`
	Layer   action.Layer `json:"layer"`
	Rule    string       `json:"rule"`
	Outside bool         `json:"outside"`
	// Skipped counts the earlier asks that the rate limit left out.
	Skipped int `json:"skipped,omitempty"`
}

func noticeOf(ask approval.Ask) notice {
	name := func(s string) string { return plain.Line(plain.Clip(s, maxName)) }
	n := notice{
		Event: approval.Asked, ID: ask.ID, Time: ask.Time, Harness: name(ask.Harness), Session: name(ask.Session), Tool: name(ask.Tool),
		Command: plain.Line(plain.Clip(ask.Command, maxCommand)), Layer: ask.Layer, Rule: name(ask.Rule), Outside: ask.Outside,
	}
	for _, e := range ask.Effects {
		if host := name(e.Address()); host != "" && len(n.Hosts) < 10 && !slices.Contains(n.Hosts, host) {
			n.Hosts = append(n.Hosts, host)
		}
	}
	return n
}

func (n notice) act() string {
	return cmp.Or(n.Command, strings.TrimSpace(n.Tool+" "+strings.Join(n.Hosts, " ")))
}

// Notifier announces asks.
type Notifier struct{ outlets []*outlet }

// New makes a notifier, which reads its settings afresh for each notice.
func New(settings func() (webhook string, desktop bool), log zerolog.Logger) *Notifier {
	return &Notifier{outlets: []*outlet{
		{name: "webhook", log: log, send: func(ctx context.Context, n notice) error {
			if webhook, _ := settings(); webhook != "" {
				return post(ctx, webhook, n)
			}
			return nil
		}},
		{name: "desktop", log: log, send: func(ctx context.Context, n notice) error {
			if _, desktop := settings(); desktop {
				return show(ctx, systemDirs, n)
			}
			return nil
		}},
	}}
}

// Asked announces a new ask, and returns at once. Its Command must have been masked.
func (n *Notifier) Asked(ask approval.Ask) {
	for _, o := range n.outlets {
		o.add(noticeOf(ask))
	}
}

// outlet sends notices in order, at a bounded rate. Of a flood it keeps the
// first few and the last.
type outlet struct {
	name string
	send func(context.Context, notice) error
	log  zerolog.Logger

	mu    sync.Mutex
	queue []notice
	busy  bool
	// due is when the notices sent so far are paid for, at one each interval.
	due time.Time
}

func (o *outlet) add(n notice) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if last := len(o.queue) - 1; last >= burst {
		n.Skipped, o.queue = o.queue[last].Skipped+1, o.queue[:last]
	}
	if o.queue = append(o.queue, n); !o.busy {
		o.busy = true
		go o.drain()
	}
}

func (o *outlet) next() (n notice, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.busy = len(o.queue) > 0; o.busy {
		n, o.queue = o.queue[0], o.queue[1:]
	}
	return n, o.busy
}

func (o *outlet) drain() {
	for {
		time.Sleep(max(time.Until(o.due), 0) - (burst-1)*interval)
		n, ok := o.next()
		if !ok {
			return
		}
		o.due = time.Now().Add(max(time.Until(o.due), 0) + interval)
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		if err := o.send(ctx, n); err != nil {
			o.log.Warn().Err(err).Str("ask", n.ID).Msg("cannot notify by " + o.name)
		}
		cancel()
	}
}
