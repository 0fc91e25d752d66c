// Package guest describes the system that will boot a drive, since many checks depend on it.
package guest

import (
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// Guest is what the checks know of a system. An empty field is not known, and decides nothing.
type Guest struct {
	Name      string
	Windows   bool    // it runs cloudbase-init
	CloudInit Version // the newest that its release ships
	Renderer  Renderer
	Users     []string // those that exist before cloud-init runs
	Groups    []string
	Hashes    []string // the crypt(3) methods that it reads, such as "6" and "y"
	GnuPG     Version
	Git       Version
	Reclass   Version

	// Root is the files of the guest's disk image, or nil. It follows links, and is safe for concurrent use.
	// With it the facts above are exact: CloudInit is the one installed, and Users and Groups are complete.
	Root  fs.FS
	Image *Image // set with Root
}

// Renderer is what cloud-init hands the network to.
type Renderer string

// The renderers, by cloud-init's names.
const (
	ENI            Renderer = "eni"
	Netplan        Renderer = "netplan"
	Networkd       Renderer = "networkd"
	NetworkManager Renderer = "network-manager"
	Sysconfig      Renderer = "sysconfig"
)

// Version is a release number, such as 21.1.
type Version string

// Before reports whether v is known, and older than other.
func (v Version) Before(other Version) bool {
	return v != "" && slices.Compare(v.numbers(), other.numbers()) < 0
}

func (v Version) numbers() (numbers []int) {
	for part := range strings.SplitSeq(string(v), ".") {
		number, _ := strconv.Atoi(part) // What is no number counts as 0.
		numbers = append(numbers, number)
	}
	return numbers
}
