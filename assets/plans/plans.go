// Package plans holds the built-in first-boot plans.
package plans

import "embed"

// Files has one NAME.yaml for each plan.
//
//go:embed *.yaml
var Files embed.FS
