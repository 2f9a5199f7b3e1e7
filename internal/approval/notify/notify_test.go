package notify

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/approval"
)

func TestAFloodIsLimitedAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent := make(chan notice, 1000)
		o := &outlet{send: func(ctx context.Context, n notice) error {
			if sent <- n; n.ID == "0" {
				<-ctx.Done()
			}
			return nil
		}}
		for i := range 1000 {
			o.add(notice{ID: strconv.Itoa(i)})
			time.Sleep(time.Millisecond)
		}
		if time.Sleep(interval - 2*time.Second); len(sent) != burst {
			t.Errorf("%d notices in the first interval", len(sent))
		}
		time.Sleep(time.Hour)
		total, last := 0, ""
		for len(sent) > 0 {
			n := <-sent
			total, last = total+1+n.Skipped, n.ID
		}
		if total != 1000 || last != "999" {
			t.Errorf("%d asks accounted for, the last being %s", total, last)
		}
	})
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) { l <- string(line); return len(line), nil }

func TestWebhookLeaksNothingAndFollowsNoRedirect(t *testing.T) {
	bodies, log := make(chan string, 20), make(logLines, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	defer server.Close()
	New(func() (string, bool) { return server.URL + "/hush", false }, zerolog.New(log)).Asked(approval.Ask{
		ID: "7", Result: action.Result{Reason: "hush"}, Effects: []action.Effect{{Type: action.Net, Host: "site.test", URLPath: "/hush"}},
	})
	line, body := <-log, <-bodies
	if !strings.Contains(line, "307") || !strings.Contains(body, "site.test") || strings.Contains(line+body, "hush") || len(bodies) > 0 {
		t.Errorf("logged %s, posted %s and %d more", line, body, len(bodies))
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := post(ended, server.URL+"/hush", notice{}); err == nil || strings.Contains(err.Error(), "hush") {
		t.Errorf("a failed post: %v", err)
	}
}

func TestDesktopGetsTextAsText(t *testing.T) {
	dir := t.TempDir()
	program := filepath.Join(dir, desktopCommand("", "")[0])
	if err := os.WriteFile(program, []byte("#!/bin/sh\nprintf '[%s]' \"$@\" >\"$0.args\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	err := show(t.Context(), []string{dir}, noticeOf(approval.Ask{ID: "7", Command: "<b>\"$HOME\"\x1b", Result: action.Result{Rule: "r"}}))
	want := map[string]string{
		"linux":  `[--][policyd: ask 7][Rule r: &lt;b&gt;"$HOME"\\x1b`,
		"darwin": `[end run][policyd: ask 7][Rule r: <b>"$HOME"\x1b`,
	}[runtime.GOOS]
	if args, _ := os.ReadFile(program + ".args"); err != nil || !strings.Contains(string(args), want) {
		t.Errorf("got %s, %v", args, err)
	}
}
