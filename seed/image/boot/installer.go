package boot

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// installerSign says how the base shows itself to be an installer, or "" if it does not.
func (b *Base) installerSign(m *mender) string {
	marks := []string{
		"casper/*install*", "preseed", // Ubuntu
		".disk/base_installable", ".disk/udeb_include", "install.*/vmlinuz", // Debian
		"install/vmlinuz", "install/*/vmlinuz", "d-i", // Debian
		"images/install.img", ".treeinfo", // Anaconda
		"boot/*/loader/linux", "control.xml", // SUSE
	}
	for _, entry := range b.volume.Entries {
		for _, mark := range marks {
			if matched, _ := path.Match(mark, entry.Path); matched {
				return "it holds " + entry.Path
			}
		}
	}
	if info := b.volume.Find(".disk/info"); info != nil && info.Size < maxMenuSize {
		if text, _ := readAll(info, b.image); regexp.MustCompile(`(?i)install|netinst|ubuntu.server`).Match(text) {
			return "it calls itself " + strings.TrimSpace(string(text))
		}
	}
	argument := regexp.MustCompile(`(?:^|\s)(autoinstall|inst\.(?:stage2|repo|ks)|preseed/(?:file|url)|autoyast)(?:[=\s]|$)`)
	title := regexp.MustCompile(`(?im)^\s*(?:menuentry|menu\s+label|title)\s[^{\n]*\binstall(?:er)?\b`)
	if match := argument.FindStringSubmatch(strings.Join(append(slices.Clone(m.args), m.menus...), "\n")); match != nil {
		return "it boots with " + match[1]
	}
	if slices.ContainsFunc(m.menus, title.MatchString) {
		return "its boot menu offers to install"
	}
	return ""
}
