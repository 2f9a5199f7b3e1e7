// Package schemas embeds the JSON Schemas that policyd publishes.
package schemas

import _ "embed" // for go:embed

// Input describes the input of every Rego policy, which is compiled against it.
//
//go:embed input.schema.json
var Input []byte

// Config describes config.yaml, for editors.
//
//go:embed config.schema.json
var Config []byte
