package action

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// inheritAttributes gives temp the extended attributes of what it is about to replace at path: its SELinux
// label, ACL, capabilities and the rest. Call it after a change of owner, which clears capabilities, and
// before a change of mode, which an ACL would undo.
func inheritAttributes(temp, path string) error {
	old, err := os.Lstat(path)
	if err != nil {
		return nil //nolint:nilerr // Nothing is replaced.
	}
	fresh, err := os.Lstat(temp)
	if err != nil || fresh.Mode().Type() != old.Mode().Type() {
		return err
	}
	buffer := make([]byte, 64<<10) // Linux's limit, for the list and for a value
	size, err := unix.Llistxattr(path, buffer)
	if errors.Is(err, unix.ENOTSUP) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot list the attributes of %s: %w", path, err)
	}
	for name := range strings.SplitSeq(string(buffer[:size]), "\x00") {
		if name == "" || name == "security.ima" || name == "security.evm" { // These two vouch for the old content.
			continue
		}
		size, err := unix.Lgetxattr(path, name, buffer)
		if err == nil {
			err = unix.Lsetxattr(temp, name, buffer[:size], 0)
		}
		if err != nil && !errors.Is(err, unix.ENOTSUP) {
			return fmt.Errorf("cannot keep the attribute %s of %s: %w", name, path, err)
		}
	}
	return nil
}
