package seed

import (
	"path"
	"slices"
	"strings"

	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/seed/cloudinit"
)

// changesBeforePlan is what the user-data may do to the image's files and units. When in doubt, that is anything.
func (d *Drive) changesBeforePlan() action.Footprint {
	anything := action.Footprint{Anything: true}
	isCode := func(part cloudinit.Part) bool { return part.Type != "text/cloud-config" }
	hasCode := func(data *cloudinit.UserData) bool { return data == nil || slices.ContainsFunc(data.Parts(), isCode) }
	if d.Seed.VendorData != nil || slices.ContainsFunc(d.Seed.UserData, hasCode) {
		return anything
	}
	merged, err := d.Seed.Merged()
	if err != nil {
		return anything
	}
	config, err := pyyaml.Parse("user-data", merged)
	if err != nil {
		return anything
	}
	// These touch only what the forecast distrusts on any node.
	harmless := strings.Fields(`hostname fqdn preserve_hostname prefer_fqdn_over_hostname manage_etc_hosts timezone
		users user groups password chpasswd disable_root ssh_pwauth ssh_authorized_keys ssh_keys ssh_deletekeys
		final_message growpart resize_rootfs merge_how merge_type write_files`)
	var changes action.Footprint
	for _, pair := range config.Root.Pairs {
		if !slices.Contains(harmless, pair.Key.Text) {
			return anything
		}
		for _, item := range append(slices.Clip(pair.Value.Items), pair.Value) {
			for _, key := range []string{"path", "homedir"} {
				if written := item.Get(key); written != nil {
					changes.Writes = append(changes.Writes, path.Join("/", written.Text))
				}
			}
		}
	}
	return changes
}
