package volume

import (
	"errors"
	"fmt"
)

// Unsupportedf makes the error for an image that may be sound, but that cannot be read right. It matches
// errors.ErrUnsupported.
func Unsupportedf(format string, args ...any) error { return unsupported(fmt.Sprintf(format, args...)) }

type unsupported string

func (u unsupported) Error() string { return string(u) }

func (unsupported) Unwrap() error { return errors.ErrUnsupported }
