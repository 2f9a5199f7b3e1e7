package launch

import (
	"errors"
	"os"
)

// Main runs the programs that live inside a box. macOS has none.
func Main([]string) (exit int, handled bool) { return 0, false }

func runBoxed(Plan, <-chan os.Signal) (int, error) {
	return notRun, errors.New("there is no box on this system; set `box: {mode: \"off\"}` in config.yaml to run commands without one")
}
