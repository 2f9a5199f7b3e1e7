package harness_test

import (
	"os"
	"testing"

	"github.com/policyd/policyd/internal/harness"
)

func TestCheckVersion(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	if got := harness.CheckVersion("agent", "2.9.10"); len(got) != 1 || !got[0].Warning {
		t.Errorf("with no program: %+v", got)
	}
	for output, supported := range map[string]bool{
		"2.9.10 (Agent)": true, "agent-cli 2.10.0-alpha.1": true, "10.0.0": true, "2.9.9": false, "1.99.99": false, "unknown": false,
	} {
		if err := os.WriteFile(dir+"/agent", []byte("#!/bin/sh\necho '"+output+"'\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		if got := harness.CheckVersion("agent", "2.9.10"); supported != (len(got) == 0) || !supported && got[0].Warning {
			t.Errorf("%s: %+v", output, got)
		}
	}
}
