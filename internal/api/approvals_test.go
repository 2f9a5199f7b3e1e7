package api

import (
	"context"
	"reflect"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/approval"
)

// desk has one ask and one grant, and a watch that never ends.
type desk struct {
	ask    approval.Ask
	grant  approval.Grant
	answer approval.Answer
	err    error
}

func (d *desk) Pending() ([]approval.Ask, error)  { return []approval.Ask{d.ask}, nil }
func (d *desk) Grants() ([]approval.Grant, error) { return []approval.Grant{d.grant}, nil }
func (d *desk) Revoke(string, string) error       { return d.err }
func (d *desk) Answer(_ string, a approval.Answer) (approval.Ask, error) {
	d.answer = a
	return d.ask, d.err
}

func (d *desk) Watch(context.Context, bool) <-chan approval.Event {
	events := make(chan approval.Event, 1)
	events <- approval.Event{Type: approval.Asked, Ask: d.ask}
	return events
}

// filled sets every text and flag of a struct, so that a field missing from its message shows.
func filled[T any](value T) T {
	v := reflect.ValueOf(&value).Elem()
	for _, f := range reflect.VisibleFields(v.Type()) {
		switch field := v.FieldByIndex(f.Index); field.Kind() {
		case reflect.String:
			field.SetString(f.Name)
		case reflect.Bool:
			field.SetBool(true)
		}
	}
	return value
}

func TestApprovalsCrossWholeAndDoNotHoldTheStop(t *testing.T) {
	d, c := serve(t)
	now := time.Unix(1e9, 0).UTC()
	want := &desk{
		ask:   filled(approval.Ask{Time: now, Effects: []action.Effect{{Type: action.Net, Host: "h", Port: 1}}}),
		grant: filled(approval.Grant{Time: now}),
	}
	d.desk = want
	if asks, err := c.Pending(t.Context()); err != nil || !reflect.DeepEqual(asks, []approval.Ask{want.ask}) {
		t.Errorf("asks: %+v, %v", asks, err)
	}
	if grants, err := c.Grants(t.Context()); err != nil || !reflect.DeepEqual(grants, []approval.Grant{want.grant}) {
		t.Errorf("grants: %+v, %v", grants, err)
	}
	events, err := c.Watch(t.Context(), true)
	must(t, err)
	if event := <-events; event.Type != approval.Asked || !reflect.DeepEqual(event.Ask, want.ask) {
		t.Errorf("event: %+v", event)
	}
	d.server.GracefulStop()
	if event, open := <-events; open {
		t.Errorf("after the stop: %+v", event)
	}
}

func TestAnswers(t *testing.T) {
	d, c := serve(t)
	got := new(desk)
	d.desk = got
	_, err := c.Answer(t.Context(), "1", approval.Answer{Approve: true, Scope: approval.Always, By: "the boss"})
	if want := (approval.Answer{Approve: true, Scope: approval.Always, By: owner(), Via: "grpc"}); err != nil || got.answer != want {
		t.Errorf("got %+v, %v", got.answer, err)
	}
	for id, via := range map[string]string{"": "cli", "1": strings.Repeat("x", maxNameBytes+1)} {
		if _, err := c.Answer(t.Context(), id, approval.Answer{Via: via}); status.Code(err) != codes.InvalidArgument {
			t.Errorf("id %q: %v", id, err)
		}
	}
	for cause, code := range map[error]codes.Code{
		approval.ErrSettled: codes.FailedPrecondition, approval.ErrNotFound: codes.NotFound,
		approval.ErrScope: codes.InvalidArgument, approval.ErrOnceOnly: codes.InvalidArgument,
	} {
		got.err = cause
		if _, err := c.Answer(t.Context(), "1", approval.Answer{}); status.Code(err) != code {
			t.Errorf("%v: got %v", cause, status.Code(err))
		}
	}
}
