package libvirt

import (
	"context"
	"os"

	"filippo.io/age"

	"cfgdrive/cmd/cfgdrive/internal/node"
	"cfgdrive/seed/drive"
)

// keyDisk takes the last place that libvirt gives out on the first SCSI controller.
func (m *machine) keyDisk() diskXML {
	return newDisk(m.pool.path(m.label.volume(keyMedium)), "raw", "sdg", "scsi")
}

// offerKeys plugs in a medium that opens this one drive. So the identity stays on this machine.
func (m *machine) offerKeys(ctx context.Context, identities []age.Identity) error {
	if m.offersKeys {
		return nil
	}
	deployed := m.Medium
	if !m.isFresh { // Each build has keys of its own.
		deployed += ".deployed"
		_, err := m.host.transfer(ctx, nil, "vol-download", "--pool", m.pool.name, "--vol", m.label.volume(driveImage),
			"--file", deployed)
		if err != nil {
			return err
		}
	}
	d, err := drive.Open(deployed)
	if err != nil {
		return err
	}
	defer d.Close()
	medium := m.Medium + ".keys"
	defer os.Remove(medium)
	if err := node.WriteKeyMedium(ctx, medium, d, identities); err != nil {
		return err
	}
	if err := m.withdrawKeys(ctx); err != nil {
		return err
	}
	m.mayHaveKeys = true
	if err := m.pool.put(ctx, m.label.volume(keyMedium), medium); err != nil {
		return err
	}
	if err := tell(ctx, m.host, m.keyDisk(), "attach-device", "--live", "--domain", m.label.UUID); err != nil {
		return err
	}
	m.offersKeys = true
	m.Say("unsealing")
	return nil
}

func (m *machine) withdrawKeys(ctx context.Context) error {
	if !m.mayHaveKeys {
		return nil
	}
	// This fails if the medium is not attached.
	_ = tell(ctx, m.host, m.keyDisk(), "detach-device", "--live", "--domain", m.label.UUID)
	m.offersKeys = false
	if err := m.pool.remove(ctx, m.label.volume(keyMedium)); err != nil {
		return err
	}
	m.mayHaveKeys = false
	return nil
}
