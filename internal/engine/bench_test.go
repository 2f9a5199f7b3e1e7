package engine_test

import "testing"

func BenchmarkDecide(b *testing.B) {
	w := newWorld(b)
	e := w.start(true)
	for b.Loop() {
		w.decide(e, "mkdir -p out && go test ./... 2>&1 | tee out/log | grep -v '^ok' | git log -3")
	}
}
