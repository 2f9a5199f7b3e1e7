package daemon

import (
	"encoding/json"
	"errors"

	"github.com/policyd/policyd/internal/wire"
)

// receipt is what a later daemon needs in order to finish a command.
type receipt struct {
	Record  string `json:"record"`
	Session string `json:"session"`
	Alone   bool   `json:"alone"`
}

func (c *command) receipt() string {
	text, _ := json.Marshal(receipt{c.record, c.question.Action.Session, c.alone})
	return string(text)
}

// endedLate finishes a command that an earlier daemon started.
func (d *daemon) endedLate(req wire.Request) (wire.Response, error) {
	var end wire.Ended
	var r receipt
	if json.Unmarshal(req.Payload, &end) != nil || json.Unmarshal([]byte(end.Receipt), &r) != nil {
		return wire.Response{}, errors.New("the report of a command's end has no receipt")
	}
	cmd := &command{alone: r.Alone}
	cmd.record, cmd.question.Action.Session = r.Record, r.Session
	return wire.Response{Stderr: d.finish(cmd, end)}, nil
}
