package api

import (
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// Messages have the field names of our types' JSON, so JSON converts between
// them. That also mends text that is not UTF-8, which protobuf refuses to send.

type object = map[string]any

func toMessage(value any, m proto.Message) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(text, m)
}

// fromMessage cannot carry a 64-bit field, which protojson writes as a string.
// A caller moves those across with take.
func fromMessage(m proto.Message, value any) error {
	text, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(m)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}

// take returns a field's value and clears the field.
func take[T int64 | uint64](field *T) (value T) {
	value, *field = *field, 0
	return value
}
