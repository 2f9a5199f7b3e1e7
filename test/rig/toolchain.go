package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Names are made-up hosts that lead to loopback in a run's /etc/hosts.
var Names = []string{"site.test", "registry.test", "other.test"}

// toolchains are programs that need the directory around them. Each script prints that directory.
var toolchains = map[string]string{
	"go":    `go env GOROOT`,
	"cargo": `scripts/need cargo && rustc --print sysroot`,
	"codex": `codex=$(scripts/tool codex) && cd "${codex%/bin/codex}"/node_modules/@openai/codex-*/vendor/*/ && pwd -P`,
	"node":  `node=$(scripts/tool node) && "$node" -p 'path.resolve(process.execPath, "../..")'`,
	"pi":    `pi=$(scripts/tool pi) && cd "${pi%/bin/pi}" && pwd -P`,
}

func toolchainDir(name string) string { return filepath.Join(stage, "opt", name) }

func linkToolchain(checkout, name string) error {
	find := exec.Command("sh", "-c", toolchains[name])
	find.Dir, find.Stderr = checkout, os.Stderr
	out, err := find.Output()
	if err != nil {
		return fmt.Errorf("finding %s: %w", name, err)
	}
	if err := os.MkdirAll(filepath.Dir(toolchainDir(name)), 0o755); err != nil {
		return err
	}
	return os.Symlink(strings.TrimSpace(string(out)), toolchainDir(name))
}

// Toolchain returns the directory that holds the programs of a toolchain that Main was given.
func Toolchain(name string) string { return filepath.Join(toolchainDir(name), "bin") }
