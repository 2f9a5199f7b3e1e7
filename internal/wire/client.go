package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/policyd/policyd/internal/endpoint"
	"github.com/policyd/policyd/internal/home"
	"github.com/policyd/policyd/internal/omnibox/launch"
)

// Deadline is how long a client waits for the daemon to start and answer. It is
// well inside a harness's own timeout, past which some harnesses run the call.
const Deadline = 10 * time.Second

// Client reaches the daemon of one home.
type Client struct {
	Home home.Dir
	// FromHarness says that this process's environment may be a repository's work.
	FromHarness bool
}

// Do sends a request from this process, carries out the answer, and returns the
// status to exit with. After an error, nothing has been run or printed.
func (c Client) Do(req Request) (int, error) {
	req.Env, req.Parent = os.Environ(), os.Getppid()
	req.Cwd, _ = syscall.Getwd() // a hook's directory may be gone; the daemon refuses to run in none
	socket, conn, resp, err := c.ask(req)
	if err != nil {
		c.noteMissed(req, err)
		return 0, err
	}
	defer socket.Close()
	if resp.Plan == nil {
		if _, err := io.WriteString(os.Stdout, resp.Stdout); err != nil {
			return 0, err
		}
		if resp.Stderr != "" {
			_, _ = io.WriteString(os.Stderr, resp.Stderr)
		}
		return resp.Exit, nil
	}

	end := Ended{Receipt: resp.Receipt}
	if end.Exit, err = launch.Watch(*resp.Plan, func(lines []string) { end.Symptoms = lines }); err != nil {
		end.Exit, end.Fault = ExitNotRun, err.Error()
	}
	// The command's status stands even if no daemon hears of it.
	var last Response
	if socket.Deadline = time.Now().Add(Deadline); conn.Send(end) != nil || conn.Receive(&last) != nil {
		last = c.reportAgain(end)
	}
	if last.Stderr != "" {
		_, _ = syscall.Write(2, []byte(last.Stderr)) // os.Stderr would end this process if its reader has gone
	}
	return end.Exit, err
}

// reportAgain tells the next daemon of a command that outlived its own.
func (c Client) reportAgain(end Ended) Response {
	payload, _ := json.Marshal(end)
	socket, _, resp, err := c.ask(Request{Op: OpEnded, Payload: payload})
	if err == nil {
		_ = socket.Close()
	}
	return resp
}

func (c Client) ask(req Request) (*endpoint.Conn, *Conn, Response, error) {
	var resp Response
	deadline := time.Now().Add(Deadline)
	socket, err := c.Connect(c.Home.HookSocket(), deadline)
	if err != nil {
		return nil, nil, resp, err
	}
	conn := NewConn(socket)
	if _, err = socket.Write(req.line()); err == nil {
		err = conn.Receive(&resp)
	}
	for err == nil && resp.WaitMS > 0 {
		socket.Deadline = time.Now().Add(time.Duration(resp.WaitMS)*time.Millisecond + Deadline)
		err = conn.Receive(&resp)
	}
	switch {
	case err == nil:
		return socket, conn, resp, nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("the daemon did not answer within %v; see %s, and end the process whose id is in %s", Deadline, c.Home.Log(), c.Home.Lock())
	default:
		err = fmt.Errorf("the daemon hung up without an answer; see %s", c.Home.Log())
	}
	_ = socket.Close()
	return nil, nil, resp, err
}

// Missed is the note of a call that was refused because no daemon answered. The
// next daemon puts it in the log.
type Missed struct {
	Time    time.Time `json:"time"`
	Reason  string    `json:"reason"`
	Request Request   `json:"request"`
}

// Bounds on the notes, which pile up for as long as the daemon cannot start.
const (
	maxMissed        = 1000
	maxMissedPayload = 64 << 10
)

// noteMissed does what it can: the call is refused whether or not the note is kept.
func (c Client) noteMissed(req Request, cause error) {
	if req.Env = nil; len(req.Payload) > maxMissedPayload {
		req.Payload = nil
	}
	dir, now := c.Home.Missed(), time.Now()
	if notes, _ := os.ReadDir(dir); len(notes) >= maxMissed || os.MkdirAll(dir, 0o700) != nil {
		return
	}
	data, _ := json.Marshal(Missed{now, cause.Error(), req})
	name := fmt.Sprintf("%s/%d-%d", dir, now.UnixNano(), os.Getpid())
	if os.WriteFile(name, data, 0o600) == nil {
		_ = os.Rename(name, name+".json")
	}
}
