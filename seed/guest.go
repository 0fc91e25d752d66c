package seed

import (
	"strings"

	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/seed/guest"
	"cfgdrive/seed/spec"
)

// readGuest settles which system the drive is judged for.
func (j *Job) readGuest(d *Drive) {
	switch name := d.Get(spec.Guest); {
	case name.IsSet():
		d.Guest = guest.Lookup(name.Text, name.Pos, &d.problems)
	case d.Plan != nil && isForMCP(d.Plan):
		d.Guest = guest.Named(guest.MCP)
	}
	if d.ImagePath() != "" {
		j.judgeByImage(d)
	}
}

// isForMCP recognises the built-in plans and edited copies of them. A copy may have a new name, and a plan of the
// user's own may well be called "mirror", so the paths that Mirantis' images use count for more than the name.
func isForMCP(p *plan.Plan) bool {
	return p.Name == "cfg01" || strings.HasPrefix(p.DoneFlag, "/var/log/mcp/") ||
		p.SettingsPath == "/etc/cloud/master_environment" || p.SettingsPath == "/etc/cloud/mirror_environment"
}
