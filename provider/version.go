package provider

import (
	_ "embed" // for VERSION
	"strings"
)

//go:embed VERSION
var versionFile string

// Version is the package's.
func Version() string { return strings.TrimSpace(versionFile) }
