package claudecode

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
)

const (
	maxFileBytes   = 32 << 20
	maxCachedFiles = 256
)

var bom = []byte("\xef\xbb\xbf")

// object is a decoded JSON object. As in the CLI, keys are case-sensitive and
// the last of a repeated key wins.
type object = map[string]any

// at follows keys down nested objects, and gives T's zero value if no T is there.
func at[T any](v any, keys ...string) T {
	for _, key := range keys {
		o, _ := v.(object)
		v = o[key]
	}
	t, _ := v.(T)
	return t
}

// decode reads a settings file as the CLI does: strict JSON, after any BOM.
// A blank file holds no settings.
func decode(data []byte) (object, error) {
	data = bytes.TrimPrefix(data, bom)
	if len(bytes.TrimSpace(data)) == 0 {
		return object{}, nil
	}
	var v any
	if err := json.Unmarshal(data, &v); err != nil {
		var syntax *json.SyntaxError
		if errors.As(err, &syntax) {
			return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n")), err)
		}
		return nil, err
	}
	o, ok := v.(object)
	if !ok {
		return nil, errors.New("line 1: the file is not a JSON object")
	}
	return o, nil
}

// readFile refuses what could hang or swamp the daemon, since a repository
// chooses what stands at some of these paths.
func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, maxFileBytes>>20)
	}
	return os.ReadFile(path)
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

// fileCache holds decoded JSON files for as long as stat shows no change.
type fileCache struct {
	mu      sync.Mutex
	entries map[string]cachedFile
}

type cachedFile struct {
	info    os.FileInfo
	content object
}

// load gives nil for a file that is missing or broken, which the CLI ignores
// too. The result is shared and must not be changed.
func (c *fileCache) load(path string) object {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	c.mu.Lock()
	e, ok := c.entries[path]
	c.mu.Unlock()
	if ok && os.SameFile(e.info, info) && e.info.Size() == info.Size() && e.info.ModTime().Equal(info.ModTime()) {
		return e.content
	}
	data, err := readFile(path)
	if err != nil {
		return nil
	}
	content, _ := decode(data)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil || len(c.entries) >= maxCachedFiles {
		c.entries = map[string]cachedFile{}
	}
	c.entries[path] = cachedFile{info, content}
	return content
}
