package wire

import (
	"bytes"
	"encoding/json"
	"math/rand"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"testing/quick"

	"github.com/policyd/policyd/internal/action"
)

func seeded() *quick.Config { return &quick.Config{MaxCount: 500, Rand: rand.New(rand.NewSource(1))} }

func TestRequestLineIsTheRequestsJSON(t *testing.T) {
	same := func(req Request) bool {
		req.Cwd += "\"\\\n\x00\x7f é"
		var got Request
		if err := NewConn(bytes.NewBuffer(req.line())).Receive(&got); err != nil {
			t.Log(err)
		}
		want, _ := json.Marshal(req)
		have, _ := json.Marshal(got)
		return bytes.Equal(want, have)
	}
	if err := quick.Check(same, seeded()); err != nil {
		t.Error(err)
	}
}

func TestResponsesSurviveTheWire(t *testing.T) {
	same := func(stdout, stderr string, exit, shape uint8) bool {
		want := []Response{
			{}, {Stdout: stdout + "<\"\\\n\b\u2028}"}, {Stdout: stdout, Stderr: stderr}, {Stdout: stdout, Exit: int(exit)},
		}[shape%4]
		conn := NewConn(new(bytes.Buffer))
		var got Response
		return conn.Send(want) == nil && conn.Receive(&got) == nil && reflect.DeepEqual(got, want)
	}
	if err := quick.Check(same, seeded()); err != nil {
		t.Error(err)
	}
}

func TestHalfAResponseIsAnError(t *testing.T) {
	for _, half := range []string{"", "{", `{"stdout":"x"`, `{"stdout":"x","exit":2`} {
		if err := NewConn(bytes.NewBufferString(half)).Receive(new(Response)); err == nil {
			t.Errorf("%q was accepted", half)
		}
	}
}

func TestTheHookLinksNothingSlow(t *testing.T) {
	deps, err := exec.Command("go", "list", "-deps", "github.com/policyd/policyd/cmd/policyd-hook").Output()
	if err != nil {
		t.Fatal(err)
	}
	for dep := range strings.FieldsSeq(string(deps)) {
		foreign := strings.Contains(dep, ".") && !strings.Contains(dep, "/policyd/") && dep != "golang.org/x/sys/unix"
		if foreign || strings.HasPrefix(dep, "net") || strings.HasPrefix(dep, "crypto") || dep == "regexp" {
			t.Errorf("policyd-hook links %s", dep)
		}
	}
	if MaxPayloadBytes != action.MaxPayloadBytes {
		t.Error("the client and the daemon disagree on the largest payload")
	}
}
