package main

import (
	"testing"
	"time"
)

func TestPercentile(t *testing.T) {
	var times []time.Duration
	for ms := 200; ms > 0; ms-- {
		times = append(times, time.Duration(ms)*time.Millisecond)
	}
	if p50, p99, only := percentile(times, 50), percentile(times, 99), percentile(times[:1], 50); p50 != 100 || p99 != 198 || only != 200 {
		t.Errorf("got %v, %v and %v", p50, p99, only)
	}
}
