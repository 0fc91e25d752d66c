package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"cfgdrive/internal/diag"
)

// errReported fails a command that has already said why.
var errReported = errors.New("failed")

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print the result as JSON", DisableDefaultText: true}
}

// report prints problems on standard error, and fails if one is an error.
func report(problems diag.List) error {
	if len(problems) > 0 {
		fmt.Fprintln(os.Stderr, problems.Unique().Error())
	}
	if problems.Failed() {
		return errReported
	}
	return nil
}
