// Package extension holds the source of policyd's extension for pi, for install to write out.
package extension

import _ "embed"

// Source is policyd.ts. Its strings "{{hook}}" and "{{home}}" are to be filled in.
//
//go:embed policyd.ts
var Source string
