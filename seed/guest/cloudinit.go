package guest

import (
	"io/fs"
	"slices"
	"strings"

	"cfgdrive/internal/python/pyyaml"
)

func (r *reader) disabledBy() string {
	const flag, policy = "etc/cloud/cloud-init.disabled", "etc/cloud/ds-identify.cfg"
	if r.has(flag) {
		return "/" + flag + " exists"
	}
	if strings.HasPrefix(valueOf(r.text(policy), "policy:"), "disabled") {
		return "/" + policy + " says so"
	}
	for _, unit := range []string{
		"cloud-init.target", "cloud-init-main.service", "cloud-init.service", "cloud-init-network.service", "cloud-final.service",
	} {
		if target, _ := fs.ReadLink(r.root, "etc/systemd/system/"+unit); target == "/dev/null" {
			return unit + " is masked"
		}
	}
	for _, menu := range []string{"boot/grub/grub.cfg", "boot/grub2/grub.cfg"} {
		if allKernelsHave(r.text(menu), "cloud-init=disabled") {
			return "/" + menu + " boots with cloud-init=disabled"
		}
	}
	return ""
}

// allKernelsHave passes over the entries for recovery, which GRUB makes without the default arguments.
func allKernelsHave(menu, argument string) (found bool) {
	for line := range strings.Lines(menu) {
		words := strings.Fields(line)
		switch {
		case len(words) == 0 || !strings.HasPrefix(words[0], "linux"):
		case slices.Contains(words, argument):
			found = true
		case !slices.Contains(words, "single") && !slices.Contains(words, "recovery"):
			return false
		}
	}
	return found
}

// readConfig reads cloud-init's own settings, of which a later file's win.
func (r *reader) readConfig(g *Guest) {
	renderers := []string{string(ENI), string(Sysconfig), string(Netplan), string(NetworkManager), string(Networkd)}
	for _, name := range r.glob("etc/cloud/cloud.cfg", "etc/cloud/cloud.cfg.d/*.cfg") {
		text := r.text(name)
		document, err := pyyaml.Parse(name, []byte(text))
		if err != nil { // It may be a template.
			if strings.Contains(text, "datasource_list") {
				g.Image.Datasources = nil
			}
			continue
		}
		if list := texts(document.Root.Get("datasource_list")); list != nil {
			g.Image.Datasources = list
			g.Image.DatasourcesFile = "/" + name
		}
		if list := texts(document.Root.Get("system_info", "network", "renderers")); list != nil {
			renderers = list
		}
		if network := document.Root.Get("network"); network.Get("config") != nil || network.Get("version") != nil {
			g.Image.NetworkFile = "/" + name
		}
	}
	const identify = "etc/cloud/ds-identify.cfg"
	if forced := valueOf(r.text(identify), "datasource:"); forced != "" {
		g.Image.Datasources = []string{forced}
		g.Image.DatasourcesFile = "/" + identify
	}
	if at := slices.IndexFunc(renderers, r.canRender); at >= 0 {
		g.Renderer = Renderer(renderers[at])
	}
}

func texts(list *pyyaml.Node) (all []string) {
	if list == nil {
		return nil
	}
	for _, item := range list.Items {
		all = append(all, item.Text)
	}
	return all
}

// canRender makes the tests by which cloud-init takes a renderer to be available.
func (r *reader) canRender(renderer string) bool {
	switch Renderer(renderer) {
	case ENI:
		return r.hasProgram("ifquery") && r.hasProgram("ifup") && r.has("etc/network/interfaces")
	case Sysconfig:
		hasScripts := r.has("etc/sysconfig/network-scripts/network-functions") || r.has("etc/sysconfig/config")
		return hasScripts && r.hasProgram("ifup") ||
			r.glob("usr/lib*/NetworkManager/*/libnm-settings-plugin-ifcfg-rh.so") != nil
	case Netplan:
		return r.hasProgram("netplan")
	case NetworkManager:
		return r.hasProgram("nmcli")
	case Networkd:
		return r.hasProgram("ip") && r.hasProgram("systemctl")
	}
	return false
}
