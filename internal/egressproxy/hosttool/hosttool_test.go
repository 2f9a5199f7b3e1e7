package hosttool

import (
	"os"
	"path/filepath"
	"testing"
)

func TestPlantedProgramDoesNotRun(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "pwd"), []byte("#!/bin/sh\necho planted\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	out, err := Environ{"PATH=.::" + dir + ":/usr/bin:/bin"}.Output(t.Context(), "pwd")
	if string(out) != "/\n" || err != nil {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestIsProject(t *testing.T) {
	for marker, want := range map[string]bool{"app/.git": true, ".venv/pyvenv.cfg": true, "node_modules/x": true, ".nvm/.git": false, "opt/bin": false} {
		path := filepath.Join(t.TempDir(), marker)
		if err := os.MkdirAll(path, 0o700); err != nil {
			t.Fatal(err)
		}
		if isProject(filepath.Dir(path)) != want {
			t.Errorf("%s: want %v", marker, want)
		}
	}
}
