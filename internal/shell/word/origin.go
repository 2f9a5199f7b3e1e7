package word

import "strings"

// Origin is a set of the ways in which text can reach a line unseen.
type Origin uint8

// The origins.
const (
	Downloaded Origin = 1 << iota
	Decoded
)

// originLetters, which are not hex digits, open the holes that have an origin.
const originLetters = "XYZ"

// Hole is an unknown stretch that has the origin.
func (o Origin) Hole(written string) string {
	if o == 0 {
		return Hole(written)
	}
	return Mark + originLetters[o-1:o] + Hole(written)[1:]
}

// Stream is a stream of which only the origin is known.
func (o Origin) Stream() Stream { return Literal(o.Hole("(input)")) }

// OriginOf is the origins of the holes in text.
func OriginOf(text string) (o Origin) {
	for {
		if _, text, _ = strings.Cut(text, Mark); text == "" {
			return o
		}
		o |= Origin(strings.IndexByte(originLetters, text[0]) + 1)
		_, text, _ = strings.Cut(text, Mark)
	}
}
