package action

import (
	"context"

	"cfgdrive/assets/guest"
)

// Reboot asks for a reboot. The agent then exits, and carries on at the next boot.
type Reboot struct{}

// Run implements Action.
func (*Reboot) Run(ctx context.Context, h *Host) error {
	if !exists(h.Path("/run/systemd/system")) {
		return h.Exec(ctx, "shutdown", "-r", "now")
	}
	// cloud-init is waiting for the agent, so the agent cannot wait for cloud-init. A unit can.
	const unit = "cfgdrive-reboot.service"
	if err := WriteFile(h.Path("/run/systemd/system/"+unit), []byte(guest.RebootUnit), 0o644); err != nil {
		return err
	}
	return h.Exec(ctx, "systemctl", "--no-block", "start", unit)
}
