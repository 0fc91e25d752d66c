package tree

import (
	"os"
	"strconv"
	"time"

	"cfgdrive/internal/diag"
)

// DefaultEpoch is the newest time on a drive when SOURCE_DATE_EPOCH is not set.
var DefaultEpoch = time.Unix(1577836800, 0) // 2020-01-01

// SourceDateEpoch is the newest time that a drive may hold.
func SourceDateEpoch(problems *diag.List) time.Time {
	const name = "SOURCE_DATE_EPOCH"
	const latest = 4354819199 // the end of 2107, the last year that FAT has
	text := os.Getenv(name)
	if text == "" {
		return DefaultEpoch
	}
	seconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil || seconds < 0 || seconds > latest {
		problems.Errorf(diag.Pos{File: name}, "%q is not a time between 1970 and 2107", text).
			Fix("give seconds since 1970, as `date +%%s` prints them")
		return DefaultEpoch
	}
	return time.Unix(seconds, 0)
}
