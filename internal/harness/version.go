package harness

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)

// CheckVersion runs "program --version" and compares the answer with the oldest
// version that policyd supports.
func CheckVersion(program, oldest string) []Problem {
	path, err := exec.LookPath(program)
	if err != nil {
		return []Problem{{
			What: program + " is not on PATH, so its version is unknown", Fix: "make sure that it is " + oldest + " or later", Warning: true,
		}}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "--version")
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	found := versionNumber.FindString(string(out))
	fix := fmt.Sprintf("install %s %s or later", program, oldest)
	switch {
	case err != nil || found == "":
		return []Problem{{What: fmt.Sprintf("`%s --version` gave no version: %.200q", path, out), Fix: fix}}
	case slices.Compare(numbers(found), numbers(oldest)) < 0:
		return []Problem{{What: fmt.Sprintf("%s is version %s, which policyd does not support", path, found), Fix: fix}}
	}
	return nil
}

func numbers(version string) []int {
	var parts []int
	for part := range strings.SplitSeq(version, ".") {
		n, _ := strconv.Atoi(part) // digits, by versionNumber
		parts = append(parts, n)
	}
	return parts
}
