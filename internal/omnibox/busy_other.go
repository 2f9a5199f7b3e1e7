//go:build !linux

package omnibox

// busy reports whether the session is known to have processes left. Without a
// PID namespace they cannot be told from the user's own.
func (s *session) busy() bool { return false }
