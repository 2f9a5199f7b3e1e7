package dryrun

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/engine"
)

// RuleBadInput is reported for a line of a batch that is not a case.
const RuleBadInput = "bad-input"

// Batch reads a case from each line that is not blank, and writes a result for
// each, in order. A line that is no case is denied, so results stay in step.
func (c *Checker) Batch(ctx context.Context, in io.Reader, out io.Writer) error {
	lines, results := bufio.NewScanner(in), json.NewEncoder(out)
	lines.Buffer(nil, action.MaxPayloadBytes)
	results.SetEscapeHTML(false)
	n := 1
	for ; lines.Scan(); n++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		var k Case
		var d action.Decision
		err := json.Unmarshal(line, &k)
		if err == nil {
			d, err = c.Check(ctx, k)
		}
		if err != nil {
			d = engine.Refusal(action.LayerHardline, RuleBadInput, fmt.Sprintf("line %d is not one JSON object in UTF-8 with a case: %v", n, err))
			d.Instead = ""
		}
		if err := results.Encode(d.Result); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is over the limit of %d MiB", n, action.MaxPayloadBytes>>20)
	}
	return lines.Err()
}
