package libvirt

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/console"
	"cfgdrive/internal/secret"
)

// A host is one libvirt daemon, which several machines may share.
type host struct {
	uri       string
	isSession bool
	names     []string // of this run's machines

	asked        sync.Once
	capabilities capabilities
	unreachable  error

	storage sync.Mutex // libvirt loses track of volumes that are made while it rereads their pool
	images  map[string]*upload
}

type capabilities struct {
	SecurityModels []string `xml:"host>secmodel>model"`
	Arches         []struct {
		Name    string `xml:"name,attr"`
		Domains []struct {
			Type string `xml:"type,attr"`
		} `xml:"domain"`
	} `xml:"guest>arch"`
}

// virsh runs one command that should not take long.
func (h *host) virsh(ctx context.Context, args ...string) (string, error) {
	return h.virshWith(ctx, nil, args...)
}

// virshWith gives the command input to read from /dev/stdin.
func (h *host) virshWith(ctx context.Context, input []byte, args ...string) (string, error) {
	const patience = 5 * time.Minute
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("virsh %s gave no answer in %s", args[0], patience))
	defer cancel()
	return h.transfer(ctx, input, args...)
}

// transfer runs a command for as long as it takes. libvirt's keepalive ends one whose connection is lost.
func (h *host) transfer(ctx context.Context, input []byte, args ...string) (string, error) {
	var output, complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, "virsh", append([]string{"--quiet", "--connect", h.uri}, args...)...)
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	cmd.Stdin = bytes.NewReader(input)
	cmd.Stdout = &output
	cmd.Stderr = &complaints
	cmd.WaitDelay = time.Second // Its ssh may outlive it.
	err := cmd.Run()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return output.String(), nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return "", diag.Errorf(diag.Pos{}, "virsh is not in PATH").
			Fix("install it with `apt install libvirt-clients`, `dnf install libvirt-client` or `brew install libvirt`")
	case complaints.Len() == 0:
		return "", fmt.Errorf("virsh %s: %w", args[0], err)
	}
	said := strings.ReplaceAll(strings.TrimPrefix(complaints.String(), "error: "), "\nerror: ", ": ")
	return "", fmt.Errorf("virsh %s: %s", args[0], console.OneLine(said))
}

// list runs a command that prints a name on each line.
func (h *host) list(ctx context.Context, args ...string) (names []string, err error) {
	output, err := h.virsh(ctx, args...)
	for line := range strings.Lines(output) {
		if name := strings.TrimSpace(line); name != "" {
			names = append(names, name)
		}
	}
	return names, err
}

// ask runs a command that prints XML.
func ask[Answer any](ctx context.Context, h *host, args ...string) (answer Answer, err error) {
	output, err := h.virsh(ctx, args...)
	if err != nil {
		return answer, err
	}
	if err := xml.Unmarshal([]byte(output), &answer); err != nil {
		return answer, fmt.Errorf("virsh %s: %w", args[0], err)
	}
	return answer, nil
}

// tell runs a command that reads XML.
func tell[Document any](ctx context.Context, h *host, document Document, args ...string) error {
	text, err := xml.Marshal(document)
	if err != nil {
		return err
	}
	_, err = h.virshWith(ctx, text, append(args, "--file", "/dev/stdin")...)
	return err
}

func (h *host) connect(ctx context.Context) error {
	h.asked.Do(func() { h.capabilities, h.unreachable = ask[capabilities](ctx, h, "capabilities") })
	return h.unreachable
}

// domainType is the fastest way in which the host runs an architecture.
func (h *host) domainType(arch string) (string, error) {
	var types []string
	for _, offered := range h.capabilities.Arches {
		for _, domain := range offered.Domains {
			if offered.Name == arch {
				types = append(types, domain.Type)
			}
		}
	}
	for _, best := range []string{"kvm", "hvf", "qemu"} {
		if slices.Contains(types, best) {
			return best, nil
		}
	}
	return "", diag.Errorf(diag.Pos{}, "the host cannot run %s machines", arch).Fix("install qemu-system-%s there", arch)
}

// canLogToPool is false where SELinux confines virtlogd, which would then keep the machine from starting.
func (h *host) canLogToPool() bool {
	return h.isSession || !slices.Contains(h.capabilities.SecurityModels, "selinux")
}

// needActive checks a pool or a network. kind is how virsh's commands for it begin.
func (h *host) needActive(ctx context.Context, kind, name, howToMake string) error {
	active, err := h.list(ctx, kind+"-list", "--name")
	if err != nil || slices.Contains(active, name) {
		return err
	}
	all, err := h.list(ctx, kind+"-list", "--all", "--name")
	if err != nil {
		return err
	}
	noun := map[string]string{"pool": "pool", "net": "network"}[kind]
	if slices.Contains(all, name) {
		return diag.Errorf(diag.Pos{}, "the %s %q is not active", noun, name).
			Fix("start it with `%s %s-start %s`", h.command(), kind, name)
	}
	problem := diag.Errorf(diag.Pos{}, "the host has no %s called %q", noun, name)
	if len(all) > 0 {
		return problem.Fix("choose among %s with --%s, or %s", diag.Some(all), noun, howToMake)
	}
	return problem.Fix("%s", howToMake)
}

// command is how the user would begin a virsh command for this host.
func (h *host) command() string { return "virsh -c " + secret.PublicURL(h.uri) }
