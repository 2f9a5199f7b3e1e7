package launch

import (
	"bytes"
	"slices"
	"strings"
)

// Symptom is a kind of error that a box can cause.
type Symptom int

// The symptoms.
const (
	NoSymptom Symptom = iota
	ReadOnly
	Refused
	Missing
	Unreachable
)

// phrases lack their first letter, whose case differs between C, Go and Node.
var phrases = [...]struct {
	text string
	Symptom
}{
	{"ead-only file system", ReadOnly},
	{"ermission denied", Refused},
	{"o such file", Missing},
	{"etwork is unreachable", Unreachable},
	{"ENETUNREACH", Unreachable},
	{"EAI_AGAIN", Unreachable},
	{"failure in name resolution", Unreachable},
	{"ould not resolve host", Unreachable},
	{"UnknownHostException", Unreachable},
}

// SymptomOf says which error a line of output reports.
func SymptomOf(line string) Symptom {
	for _, p := range phrases {
		if strings.Contains(line, p.text) {
			return p.Symptom
		}
	}
	return NoSymptom
}

const (
	maxSymptomBytes = 1024 // of a line
	maxSymptoms     = 8    // for each phrase
)

// symptoms keeps the lines of a stream that have one.
type symptoms struct {
	partial []byte
	lines   []string
	counts  [len(phrases)]int
}

func (s *symptoms) read(chunk []byte) {
	text := append(s.partial, chunk...)
	whole := bytes.LastIndexByte(text, '\n') + 1
	s.search(text[:whole])
	s.partial = append(text[:0], text[max(whole, len(text)-maxSymptomBytes):]...)
}

func (s *symptoms) search(all []byte) {
	for i, p := range phrases {
		for text := all; s.counts[i] < maxSymptoms; s.counts[i]++ {
			at := bytes.Index(text, []byte(p.text))
			if at < 0 {
				break
			}
			start := max(bytes.LastIndexByte(text[:at], '\n')+1, at-maxSymptomBytes/2)
			line, rest, _ := bytes.Cut(text[start:], []byte("\n"))
			s.lines, text = append(s.lines, string(line[:min(len(line), maxSymptomBytes)])), rest
		}
	}
}

func (s *symptoms) found() []string {
	s.search(s.partial)
	s.partial = nil
	return slices.Compact(s.lines)
}
