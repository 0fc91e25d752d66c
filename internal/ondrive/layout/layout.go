// Package layout says where on a drive cloud-init looks for its files.
package layout

// Layout is the arrangement of files that one of cloud-init's datasources reads.
type Layout string

// The layouts.
const (
	ConfigDrive Layout = "config-2"
	NoCloud     Layout = "nocloud"
)

// Paths are the places of a layout's files on the drive.
type Paths struct{ UserData, MetaData, VendorData, Network string }

// Label is the volume label by which cloud-init finds the drive.
func (l Layout) Label() string {
	if l == NoCloud {
		return "cidata"
	}
	return "config-2"
}

// Paths says where the layout's files are.
func (l Layout) Paths() Paths {
	if l == NoCloud {
		return Paths{"user-data", "meta-data", "vendor-data", "network-config"}
	}
	const dir = "openstack/latest/"
	return Paths{dir + "user_data", dir + "meta_data.json", dir + "vendor_data.json", dir + "network_data.json"}
}
