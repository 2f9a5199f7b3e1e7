package approval

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/google/renameio/v2"
)

const grantsFormat = 1

// grantsFile holds the grants for always. It is read at each use, so deleting an
// entry by hand revokes it.
type grantsFile string

type grantsDocument struct {
	Format int     `json:"format"`
	Grants []reply `json:"grants"`
}

func (f grantsFile) read() ([]reply, error) {
	data, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var doc grantsDocument
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &doc); err != nil {
		return nil, fmt.Errorf("%s cannot be read, so its grants do not count; mend or remove it: %w", f, err)
	}
	if doc.Format != grantsFormat {
		return nil, fmt.Errorf("%s has format %d and this policyd reads format %d, so its grants do not count; upgrade policyd or remove the file", f, doc.Format, grantsFormat)
	}
	return doc.Grants, nil
}

func (f grantsFile) write(grants []reply) error {
	data, err := json.MarshalIndent(grantsDocument{grantsFormat, append([]reply{}, grants...)}, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(string(f), append(data, '\n'), 0o600)
}
