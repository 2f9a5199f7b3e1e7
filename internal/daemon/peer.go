package daemon

import (
	"errors"
	"net"
	"os"

	"github.com/policyd/policyd/internal/omnibox"
)

// private accepts only the user's own processes, and none that is in a box.
type private struct {
	net.Listener
	d *daemon
}

func (d *daemon) listen(path string) (net.Listener, error) {
	l, err := listen(path)
	return private{l, d}, err
}

func (l private) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if err = checkPeer(conn.(*net.UnixConn)); err == nil {
			return conn, nil
		}
		l.d.Log.Warn().Err(err).Msg("refused a connection")
		_ = conn.Close()
	}
}

func checkPeer(conn *net.UnixConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var pid, uid int
	if controlErr := raw.Control(func(fd uintptr) { pid, uid, err = peer(int(fd)) }); controlErr != nil || err != nil {
		return errors.Join(controlErr, err)
	}
	switch {
	case uid != os.Getuid() && uid != 0:
		return errors.New("the peer is another user")
	case omnibox.Boxed(pid):
		return errors.New("the peer is in a box, or has exited")
	}
	return nil
}
