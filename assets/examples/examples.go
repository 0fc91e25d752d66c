// Package examples holds the folders that `cfgdrive init` writes out.
package examples

import "embed"

// FS has one folder for each example.
//
//go:embed */*
var FS embed.FS
