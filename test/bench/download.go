package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/policyd/policyd/test/rig/scratch"
	"github.com/policyd/policyd/test/rig/website"
	"github.com/tidwall/gjson"
)

const (
	downloadBytes  = 1 << 30
	downloadRounds = 5
	downloadWithin = 2.5 // 40% of direct speed
	growthWithin   = 32  // MiB of the daemon's memory
)

// download compares curl in a box with curl alone, both on HTTP/2 over TLS, and
// writes two lines of the table: the time, and the daemon's memory meanwhile.
func download(table io.Writer, bin string) (missed bool, err error) {
	site, err := website.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.Path[1:])
		for chunk := make([]byte, 1<<16); size > 0; size -= len(chunk) {
			_, _ = w.Write(chunk) // curl's count is checked
		}
	}))
	if err != nil {
		return false, err
	}
	defer site.Close()
	home, err := scratch.New(bin)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, home.Close()) }()
	// A rule with a method has the proxy read the connection, where a bare port would be spliced.
	config := "rules: [{allow: {net: GET " + site.Host + "}}]\nnetwork: {allow_private: [127.0.0.1], extra_ca: ~/ca.pem}\n"
	if err := errors.Join(home.Write("ca.pem", site.CA), home.Write(".policyd/config.yaml", config)); err != nil {
		return false, err
	}
	fetch := func(size int, program string, args ...string) (time.Duration, error) {
		args = append(args, "-sS", "--http2", "-o", os.DevNull, "-w", "%{http_version} %{size_download}", fmt.Sprint(site.URL, "/", size))
		took, out, err := timed(home.Command(program, args...), nil)
		if out != fmt.Sprint("2 ", size) {
			err = errors.Join(err, fmt.Errorf("curl printed %q", out))
		}
		return took, err
	}
	boxed := func(size int) (time.Duration, error) { return fetch(size, "policyd", "run", "curl", "--noproxy", "") }
	curl, pathErr := exec.LookPath("curl")
	_, warmErr := boxed(1 << 20)
	status, statusErr := home.Policyd("status", "--json")
	pid := gjson.Get(status, "pid").String()
	before, err := residentMiB(pid)
	if err := errors.Join(pathErr, warmErr, statusErr, err); err != nil {
		return false, err
	}

	var through, direct []time.Duration
	peak := before
	for range downloadRounds {
		d, directErr := fetch(downloadBytes, curl, "--cacert", home.Dir+"/ca.pem")
		stop := watchMemory(pid)
		t, boxedErr := boxed(downloadBytes)
		peak = max(peak, stop())
		if err := errors.Join(directErr, boxedErr); err != nil {
			return false, err
		}
		through, direct = append(through, t), append(direct, d)
	}
	ratio := percentile(through, 50) / percentile(direct, 50)
	slow, grew := ratio > downloadWithin, peak-before > growthWithin
	outcome := map[bool]string{false: "met", true: "MISSED"}
	fmt.Fprintf(table, "proxy: 1 GiB download\t%.0f\t%.0f\tcurl alone\t%.0f\t%.0f\t%.2f\t<= %g %s\n",
		percentile(through, 50), percentile(through, 99), percentile(direct, 50), percentile(direct, 99), ratio, downloadWithin, outcome[slow])
	fmt.Fprintf(table, "proxy: daemon's peak MiB\t%.0f\t\tbefore\t%.0f\t\t%.2f\t<= +%d %s\n", peak, before, peak/before, growthWithin, outcome[grew])
	return slow || grew, nil
}

// watchMemory samples a process until stop is called, which returns the peak.
func watchMemory(pid string) (stop func() float64) {
	result := make(chan float64)
	go func() {
		for peak := 0.0; ; {
			now, _ := residentMiB(pid) // a daemon that died fails the download
			peak = max(peak, now)
			select {
			case result <- peak:
				return
			case <-time.After(500 * time.Millisecond):
			}
		}
	}()
	return func() float64 { return <-result }
}

func residentMiB(pid string) (float64, error) {
	out, err := exec.Command("ps", "-o", "rss=", "-p", pid).Output()
	kib, parseErr := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
	return kib / 1024, errors.Join(err, parseErr)
}
