// Package guest holds the files that start the agent on a node.
package guest

import _ "embed" // for the files below

// The files, in the order in which a boot comes to them.
var (
	//go:embed keep-instance.conf
	KeepInstanceUnit string // a drop-in for cloud-init-local.service
	//go:embed keep-instance.sh
	KeepInstance string
	//go:embed env.sh
	Env string
	//go:embed boothook.sh
	Boothook string
	//go:embed launcher.sh
	Launcher string
	//go:embed cfgdrive-agent.service
	AgentUnit string
	//go:embed cfgdrive-reboot.service
	RebootUnit string
)
