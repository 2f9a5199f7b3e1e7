package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/policyd/policyd/internal/dryrun"
)

// measure times analysis and evaluation of each row, with no user rules and with a thousand, turn and turn about.
func measure(report *report, plain *dryrun.Checker, rows []row) error {
	ruled, err := newChecker(thousandRules())
	if err != nil {
		return err
	}
	var times [2][]time.Duration
	for n, r := range rows {
		// Whichever goes second finds the caches warm, so they take turns.
		for _, i := range []int{n % 2, 1 - n%2} {
			start := time.Now()
			if _, err := []*dryrun.Checker{plain, ruled}[i].Check(context.Background(), r.Case); err != nil {
				return err
			}
			times[i] = append(times[i], time.Since(start))
		}
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[len(rows)/2].Seconds() * 1000 }
	report.line(median(0) <= 0.3, "median of %d decisions: %.3f ms (at most 0.3)", len(rows), median(0))
	report.line(median(1) <= 1.5*median(0), "with 1,000 user rules: %.3f ms, %.2f times (at most 1.5)", median(1), median(1)/median(0))
	return nil
}

// thousandRules has every kind of rule, some of them about the programs that agents use most.
func thousandRules() string {
	kinds := []string{
		"deny: {command: tool%d destroy}", "ask: {command: git topic%d}", "deny: {command: npm run task%d}", "allow: {command: go gen%d}",
		`deny: {read: "~/private%d/**"}`, `deny: {write: "gen%d/**"}`, `ask: {read: "**/*.ext%d"}`, `allow: {write: "~/notes%d/**"}`,
		`allow: {net: "GET host%d.example.com/**"}`, `deny: {tool: "mcp__server%d__*"}`,
	}
	var config strings.Builder
	config.WriteString("rules:\n")
	for i := range 1000 {
		fmt.Fprintf(&config, "  - "+kinds[i%len(kinds)]+"\n", i)
	}
	return config.String()
}
