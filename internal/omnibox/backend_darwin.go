package omnibox

import (
	"context"
	"errors"

	"github.com/policyd/policyd/internal/omnibox/launch"
)

var errNoBox = errors.New("there is no box on this system; set `box: {mode: \"off\"}` in config.yaml to run commands without one")

// mount is what a holder has mounted. macOS has no holder.
type mount struct{}

// Boxed reports whether a process is inside a box. None is, on macOS.
func Boxed(int) bool { return false }

func (*session) join([]int) (int, error) { return 0, errNoBox }
func (*session) alive() bool             { return false }
func (*session) kill()                   {}

func (*Pool) plan(context.Context, *session, int, *spec, *spec, []int) (*launch.Box, error) {
	return nil, errNoBox
}

func (*Pool) git(string, string, ...string) (string, error) { return "", errNoBox }
