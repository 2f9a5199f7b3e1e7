// Package policies embeds the Rego that policyd ships with.
package policies

import "embed"

// FS holds hardline/, defaults/ and rules/, with their tests.
//
//go:embed hardline defaults rules
var FS embed.FS
