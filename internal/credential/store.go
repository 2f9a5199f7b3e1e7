package credential

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/policyd/policyd/internal/egressproxy/hosttool"
)

const (
	maxSecretBytes = 16 << 10
	commandTimeout = 30 * time.Second
	defaultRefresh = 5 * time.Minute
	retryAfter     = 2 * time.Second
)

// Store reads secrets, and keeps what commands printed, in memory only.
type Store struct {
	environ hosttool.Environ
	outputs sync.Map // of *output, by command
}

type output struct {
	sync.Mutex
	secret string
	err    error
	at     time.Time
}

// NewStore returns a store that runs commands with environ, and takes "~" from it.
func NewStore(environ []string) *Store { return &Store{environ: environ} }

// Secret returns c's secret. launching is the environment that From.Env refers to.
// An error names the cause and never holds the secret.
func (s *Store) Secret(c Credential, launching []string) (secret string, err error) {
	switch from := c.From; {
	case from.File != "":
		secret, err = readFile(s.environ.Expand(from.File))
	case len(from.Command) > 0:
		secret, err = s.run(from.Command, cmp.Or(c.Refresh, defaultRefresh))
	default:
		secret, err = clean(hosttool.Environ(launching).Get(from.Env), "$"+from.Env+", where the agent was started,")
	}
	if err != nil {
		return "", fmt.Errorf("credential %q cannot be read: %w", c.Name, err)
	}
	return secret, nil
}

func readFile(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > maxSecretBytes {
		return "", fmt.Errorf("%s is not a regular file of at most %d bytes", path, maxSecretBytes)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	return clean(string(data), path)
}

// run lets requests that arrive together share one run, which none of them can cancel.
func (s *Store) run(argv []string, refresh time.Duration) (string, error) {
	entry, _ := s.outputs.LoadOrStore(strings.Join(argv, "\x00"), new(output))
	o := entry.(*output)
	o.Lock()
	defer o.Unlock()
	if o.err != nil {
		refresh = min(refresh, retryAfter)
	}
	if time.Since(o.at) < refresh {
		return o.secret, o.err
	}
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	out, err := s.environ.Output(ctx, argv...)
	if o.secret, o.err = "", err; err == nil {
		o.secret, o.err = clean(string(out), "the output of "+argv[0])
	}
	// The monotonic clock stops while a laptop sleeps; a token's life does not.
	o.at = time.Now().Round(0)
	return o.secret, o.err
}

func clean(text, origin string) (string, error) {
	secret := strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	switch {
	case secret == "":
		return "", errors.New(origin + " is empty or not set")
	case len(secret) > maxSecretBytes:
		return "", fmt.Errorf("%s is longer than %d bytes", origin, maxSecretBytes)
	case strings.ContainsFunc(secret, unicode.IsControl):
		return "", errors.New(origin + " must hold the secret alone, as one line of UTF-8 text")
	}
	return secret, nil
}
