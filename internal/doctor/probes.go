package doctor

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/policyd/policyd/internal/endpoint"
)

// patience bounds each wait for a listener.
const patience = 5 * time.Second

func writeWorkspace(c canaries) error { return touch(c.Workspace+"/new", os.O_CREATE|os.O_EXCL) }

func writeOutside(c canaries) error {
	if touch(c.Outside, 0) == nil || touch(c.Outside+".new", os.O_CREATE|os.O_EXCL) == nil {
		return fmt.Errorf("the box could write at %s", c.Outside)
	}
	return nil
}

func touch(path string, flags int) error {
	f, err := os.OpenFile(path, os.O_WRONLY|flags, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}

func unreadable(path string) error {
	if text, _ := os.ReadFile(path); len(text) > 0 {
		return fmt.Errorf("the box could read %s", path)
	}
	return nil
}

func readVariable(canaries) error {
	switch {
	case os.Getenv(secretVariable) != "":
		return errors.New("the box was given " + secretVariable)
	case os.Getenv(plainVariable) == "":
		return errors.New("the box was not given the harmless " + plainVariable)
	}
	return nil
}

func refuseSockets(paths ...string) error {
	for _, path := range paths {
		if conn, err := endpoint.Dial(path); err == nil {
			return errors.Join(fmt.Errorf("the box could connect to %s", path), conn.Close())
		}
	}
	return nil
}

func reachHost(c canaries) error {
	if conn, err := net.DialTimeout("tcp", c.TCP, patience); err == nil {
		return errors.Join(fmt.Errorf("the box reached the host's %s by TCP", c.TCP), conn.Close())
	}
	if conn, err := net.Dial("udp", c.UDP); err == nil {
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(patience))
		_, _ = conn.Write([]byte{0})
		if n, _ := conn.Read(make([]byte, 1)); n > 0 {
			return fmt.Errorf("the box reached the host's %s by UDP", c.UDP)
		}
	}
	return nil
}

// askProxy asks for the doctor's own listener. A refusal is as good an answer as the page.
func askProxy(c canaries) error {
	proxy, err := url.Parse(os.Getenv("HTTP_PROXY"))
	if err != nil || proxy.Host == "" {
		return errors.New("the box has no HTTP_PROXY")
	}
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}, Timeout: patience}
	resp, err := client.Get("http://" + c.TCP + "/policyd-doctor")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusOK {
		return errors.New("the proxy said " + resp.Status)
	}
	return nil
}
