package codex

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/policyd/policyd/internal/zone"
)

const appServerPatience = time.Minute

// appServer is a running "codex app-server": Codex's own interface to its settings.
type appServer struct {
	in     io.Writer
	out    *bufio.Reader
	serial int
}

func withAppServer(home, cwd string, use func(*appServer) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), appServerPatience)
	defer cancel()
	// Plugins would be fetched from the network.
	cmd := exec.CommandContext(ctx, "codex", "app-server", "-c", "features.plugins=false")
	var stderr bytes.Buffer
	cmd.Env, cmd.Dir, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), "CODEX_HOME="+home), cwd, &stderr, time.Second
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return fmt.Errorf("cannot start `codex app-server`; put codex on PATH: %w", err)
	}
	s := &appServer{in: in, out: bufio.NewReader(out)}
	_, err := s.call("initialize", table{"clientInfo": table{"name": "policyd", "version": "1"}})
	if err == nil {
		err = json.NewEncoder(in).Encode(table{"method": "initialized"})
	}
	if err == nil {
		err = use(s)
	}
	_, _ = in.Close(), cmd.Wait() // it leaves when its input ends
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("`codex app-server` ended early: %s", strings.TrimSpace(stderr.String()))
	}
	return err
}

func (s *appServer) call(method string, params table) (gjson.Result, error) {
	s.serial++
	if json.NewEncoder(s.in).Encode(table{"id": s.serial, "method": method, "params": params}) != nil {
		return gjson.Result{}, io.EOF
	}
	for {
		line, err := s.out.ReadString('\n')
		if err != nil {
			return gjson.Result{}, err
		}
		reply := gjson.Parse(line)
		switch {
		case reply.Get("method").Exists(), reply.Get("id").Int() != int64(s.serial):
		case reply.Get("error").Exists():
			return reply, errors.New(reply.Get("error.message").Str)
		default:
			return reply.Get("result"), nil
		}
	}
}

// hooks lists the hooks that Codex would consider in a directory.
func (s *appServer) hooks(cwd string) ([]gjson.Result, error) {
	result, err := s.call("hooks/list", table{"cwds": []string{cwd}})
	if fault := result.Get("data.0.errors.0.message"); err == nil && fault.Exists() {
		err = errors.New(fault.Str)
	}
	return result.Get("data.0.hooks").Array(), err
}

// setTrust has Codex trust, or forget, policyd's hooks in a hooks.json. It works on
// a copy of the settings, so that the change can be shown before it is made, and
// returns config.toml as Codex leaves it: comments and order kept.
func (in installer) setTrust(config, hooks []byte, trusted bool) (edited []byte, err error) {
	scratch, err := os.MkdirTemp("", "policyd-codex-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	if scratch, err = filepath.EvalSymlinks(scratch); err != nil {
		return nil, err
	}
	if err := errors.Join(os.WriteFile(scratch+"/"+configFile, config, 0o600), os.WriteFile(scratch+"/"+hooksFile, hooks, 0o600)); err != nil {
		return nil, err
	}
	neighbours, _ := os.ReadDir(in.config)
	for _, e := range neighbours { // which a setting may name by a relative path
		if name := regexp.QuoteMeta(e.Name()); regexp.MustCompile(`= *["'](\./)?` + name + `["'/]`).Match(config) {
			_ = os.Symlink(filepath.Join(in.config, e.Name()), filepath.Join(scratch, e.Name())) // if not, Codex names the file
		}
	}
	// Codex resolves the symlinks of a CODEX_HOME that is set, and not of the default.
	homes := slices.Compact([]string{in.config, zone.Resolve(in.config)})
	err = withAppServer(scratch, scratch, func(s *appServer) error {
		listed, err := s.hooks(scratch)
		var edits []table
		for _, hook := range listed {
			place, own := strings.CutPrefix(hook.Get("key").Str, scratch+"/")
			if !own || !ourCommand.MatchString(hook.Get("command").Str) {
				continue
			}
			for _, home := range homes {
				edit := table{"keyPath": "hooks.state." + strconv.Quote(home+"/"+place), "mergeStrategy": "replace", "value": nil}
				if trusted {
					edit["value"] = table{"trusted_hash": hook.Get("currentHash").Str}
				}
				edits = append(edits, edit)
			}
		}
		if err == nil && trusted && len(edits) == 0 {
			err = errors.New("the hook would not be loaded; remove features.hooks = false, or if the administrator allows only managed hooks, ask them for `policyd install --managed`")
		}
		if err == nil && len(edits) > 0 {
			_, err = s.call("config/batchWrite", table{"edits": edits})
		}
		return err
	})
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), scratch, in.config))
	}
	return os.ReadFile(scratch + "/" + configFile)
}
