package plan

import (
	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/envfile"
)

// NodeToRender names the node of this drive's model that first boot will render, or gives "" if that is not known.
// It reports nothing: the forecast does, which needs that node's pillar first.
func (p *Plan) NodeToRender(env *envfile.Env) string {
	head := *p
	head.Steps = p.Steps[:1]
	forecast := head.Forecast(Known{Env: env}, new(diag.List))
	if forecast.DriveFromURL {
		return ""
	}
	return forecast.ReclassNode
}
