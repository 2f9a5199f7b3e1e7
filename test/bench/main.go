// Bench times policyd against its speed targets and prints a table. Each target
// is a ratio to a baseline that is timed turn and turn about with it, so that a
// busy or slow machine affects both. Run it with "make bench".
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/policyd/policyd/test/rig/scratch"
)

// A trial does the measured thing once, and fails if the outcome is wrong.
type trial func(round int) (time.Duration, error)

// A row compares a subject with a baseline.
type row struct {
	name              string
	subject, baseline trial
	against           string  // the baseline's name
	within            float64 // the most that the ratio of the medians may be
	rounds            int     // the most to run, if not 0
}

// warmUp rounds start the daemon and fill the page cache, and are not counted.
const warmUp = 20

func main() {
	if serveTimings(os.Args[1:]) {
		return
	}
	bin := flag.String("bin", "bin", "the `directory` that holds policyd and policyd-hook")
	rounds := flag.Int("rounds", 1000, "how many times to run each row")
	codex := flag.String("codex", "", "the `path` that scripts/tool codex prints; without it, its rows are left out")
	only := flag.String("only", "", "run only the rows whose name starts with `text`")
	flag.Parse()
	missed, err := run(os.Stdout, *bin, *codex, *only, max(*rounds, 1))
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
	}
	if err != nil || missed {
		os.Exit(1)
	}
}

func run(out io.Writer, bin, codex, only string, rounds int) (missed bool, err error) {
	home, err := scratch.New(bin)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, home.Close()) }()
	b, err := setUp(home)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, b.endSessions()) }()

	fmt.Fprintf(out, "%s/%s, %d cores, up to %d rounds; milliseconds\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), rounds)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WHAT\tMEDIAN\tP99\tAGAINST\tMEDIAN\tP99\tRATIO\tTARGET")
	for _, r := range append(b.rows(), b.boxRows(codex)...) {
		if !strings.HasPrefix(r.name, only) {
			continue
		}
		subject, baseline, err := r.measure(min(rounds, cmp.Or(r.rounds, rounds)))
		if err != nil {
			return false, fmt.Errorf("%s: %w", r.name, err)
		}
		ratio, outcome := percentile(subject, 50)/percentile(baseline, 50), "met"
		if ratio > r.within {
			missed, outcome = true, "MISSED"
		}
		fmt.Fprintf(table, "%s\t%.2f\t%.2f\t%s\t%.2f\t%.2f\t%.2f\t<= %.2g %s\n",
			r.name, percentile(subject, 50), percentile(subject, 99),
			r.against, percentile(baseline, 50), percentile(baseline, 99), ratio, r.within, outcome)
	}
	if codex == "" {
		defer fmt.Fprintln(out, "\nThe box was not compared with codex sandbox: there is no -codex.")
	}
	slow := false
	if strings.HasPrefix("proxy", only) {
		slow, err = download(table, bin)
	}
	return missed || slow, errors.Join(err, table.Flush(), b.checkLog())
}

func (r row) measure(rounds int) (subject, baseline []time.Duration, err error) {
	skipped := min(warmUp, rounds)
	for round := range skipped + rounds {
		b, baselineErr := r.baseline(round)
		s, subjectErr := r.subject(round)
		if err := errors.Join(baselineErr, subjectErr); err != nil {
			return nil, nil, err
		}
		subject, baseline = append(subject, s), append(baseline, b)
	}
	return subject[skipped:], baseline[skipped:], nil
}

// percentile is by nearest rank, in milliseconds.
func percentile(times []time.Duration, p int) float64 {
	rank := (len(times)*p + 99) / 100
	return slices.Sorted(slices.Values(times))[rank-1].Seconds() * 1000
}
