package daemon

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/policyd/policyd/internal/endpoint"
	"github.com/policyd/policyd/internal/omnibox/launch"
)

const (
	publishEvery  = 500 * time.Millisecond
	relayPatience = 2 * time.Second
)

// published are the host's ports that lead into a box. One is held only while a
// box listens on it, so that the user's own servers can have it at other times.
type published struct {
	mu    sync.Mutex
	doors map[int]door
	// told are the servers whose session has heard that their port is taken.
	told map[server]bool
}

type door struct {
	net.Listener
	session string
}

type server struct {
	session string
	port    int
}

// keepPublishing follows the boxes' servers until ctx ends.
func (d *daemon) keepPublishing(ctx context.Context) {
	for tick := time.Tick(publishEvery); ; {
		d.publish("")
		select {
		case <-tick:
		case <-ctx.Done():
			d.published.mu.Lock()
			defer d.published.mu.Unlock()
			for _, door := range d.published.doors {
				_ = door.Close()
			}
			return
		}
	}
}

// publish opens and closes the host's ports, and returns what is news to one session.
func (d *daemon) publish(asking string) (news string) {
	wanted, p := d.engine.Policy("").Settings().Box.Publish, &d.published
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(wanted)+len(p.doors) == 0 {
		return ""
	}
	if p.doors == nil {
		p.doors, p.told = map[int]door{}, map[server]bool{}
	}
	d.running.mu.Lock()
	sessions := slices.Sorted(maps.Keys(d.running.served))
	d.running.mu.Unlock()
	var servers []server
	for _, session := range sessions {
		for _, word := range strings.Fields(d.askRelay(session, launch.ControlListening)) {
			if port, _ := strconv.Atoi(word); slices.Contains(wanted, port) {
				servers = append(servers, server{session, port})
			}
		}
	}
	maps.DeleteFunc(p.told, func(c server, _ bool) bool { return !slices.Contains(servers, c) })
	for port, door := range p.doors {
		if !slices.Contains(servers, server{door.session, port}) {
			_ = door.Close()
			delete(p.doors, port)
		}
	}
	for _, s := range servers {
		why := "another session's server has it"
		if held, ok := p.doors[s.port]; ok && held.session == s.session {
			continue
		} else if !ok {
			l, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(s.port))
			if err == nil {
				p.doors[s.port] = door{l, s.session}
				go d.admitVisitors(l, s)
				continue
			}
			why = err.Error()
		}
		if s.session == asking && !p.told[s] {
			p.told[s] = true
			news += fmt.Sprintf("policyd: port %d answers in the box, but is not published on the host (%s). It will be once it is free.\n", s.port, why)
		}
	}
	return news
}

func (d *daemon) admitVisitors(l net.Listener, to server) {
	defer l.Close()
	for {
		visitor, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			defer visitor.Close()
			relay, err := d.dialRelay(to.session, fmt.Sprint(launch.ControlDial, " ", to.port))
			if err != nil {
				return
			}
			defer relay.Close()
			pass := func(to, from net.Conn) {
				_, _ = io.Copy(to, from)
				_ = to.(interface{ CloseWrite() error }).CloseWrite()
			}
			var both sync.WaitGroup
			both.Go(func() { pass(relay, visitor) })
			pass(visitor, relay)
			both.Wait()
		}()
	}
}

func (d *daemon) dialRelay(session, line string) (net.Conn, error) {
	f, err := endpoint.Dial(filepath.Join(filepath.Dir(d.boxes.ProxySocket(session)), launch.ControlSocket))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if _, err := fmt.Fprintln(f, line); err != nil {
		return nil, err
	}
	return net.FileConn(f)
}

// askRelay returns the answer of a session's relay, or nothing if it has ended.
func (d *daemon) askRelay(session, line string) string {
	relay, err := d.dialRelay(session, line)
	if err != nil {
		return ""
	}
	defer relay.Close()
	_ = relay.SetDeadline(time.Now().Add(relayPatience))
	answer, _ := bufio.NewReader(relay).ReadString('\n')
	return answer
}
