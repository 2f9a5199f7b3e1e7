package rig

import "testing"

// macOS has no namespaces: tests get scratch homes, and share /etc, /tmp and the network.
func isolate(m *testing.M) (int, error) { return m.Run(), nil }

// mountedStage is never the stage here.
const mountedStage = ""

func resume(m *testing.M) (int, error) { return m.Run(), nil }

func (m *Machine) becomeRoot() { m.t.Fatal("on macOS this test must be run by root") }
