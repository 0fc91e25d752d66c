package cloudinit

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"slices"
	"strconv"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/secret"
	"cfgdrive/internal/textfile"
)

func (p *part) checkConfig(problems *diag.List) {
	if p.refuseUnrendered(problems) {
		return
	}
	*problems = append(*problems, p.unreadable...)
	root := p.root
	switch {
	case root == nil:
		return
	case root.Kind == pyyaml.Null:
		first, _, _ := bytes.Cut(bytes.TrimSpace(p.body), []byte("\n"))
		if hasConfigKey(bytes.TrimSpace(first[min(len(first), len("#cloud-config")):])) {
			problems.Errorf(p.pos, "the settings are on the #cloud-config line, so they are a comment").Under("header").
				Fix("restore the file's line breaks")
			return
		}
		p.empty = true
		return
	case root.Kind != pyyaml.Map:
		problems.Errorf(root.Pos, "a cloud-config must be a map of keys, not %s", root.Kind).Under("wrong-type").
			Fix("write `key: value`, with a space after the colon")
		return
	}
	p.config = root
	var found diag.List
	if p.windows {
		p.checkWindowsConfig(root, &found)
	} else {
		p.checkSettings(root, &found)
		p.readMergeRule(&found)
		p.checkAutoinstall(root.Get("autoinstall"), &found)
	}
	slices.SortStableFunc(found, func(a, b *diag.Problem) int { return a.Line - b.Line })
	*problems = append(*problems, found...)
}

// checkSettings checks the keys of one cloud-config.
func (p *part) checkSettings(root *pyyaml.Node, problems *diag.List) {
	keyTable().check(root, problems)
	if p.guest.CloudInit != "" {
		keyTable().checkAge(p.guest, root.Pos, root, problems)
	}
	p.checkCommands(root, problems)
	for _, file := range root.Get("write_files").Elements() {
		checkFile(file, problems)
		p.checkContent(file, problems)
	}
	for _, mount := range root.Get("mounts").Elements() {
		checkMount(mount, problems)
	}
	checkAccounts(root, problems)
	p.checkHashes(root, problems)
	if !isMisplaced(root, "network") {
		checkNetworkKey(root, problems)
	}
	checkNames(root, problems)
}

// refuseUnrendered catches a template that cloud-init would take for plain YAML.
func (p *part) refuseUnrendered(problems *diag.List) bool {
	head := p.body[:min(len(p.body), 200)]
	first, rest, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
	switch {
	case p.rendered || p.findOutsideComments("{{", "{%") < 0:
		return false
	case detect(first) == template:
		problems.Errorf(p.pos, "this jinja template is labelled text/cloud-config, so cloud-init would not render it").
			Under("template-header").Fix("label it text/jinja2")
		return true
	case detect(rest) == template:
		problems.Errorf(p.at(len(first)+1), "%q counts only on line 1, so cloud-init would not render this", templateHeader).
			Under("template-header").Fix("move it above #cloud-config")
		return true
	}
	if at := p.findOutsideComments("{{ v1.", "{{ ds.", "{{v1.", "{{ds."); at >= 0 {
		problems.Warnf(p.at(at), "this stays as it is written, because the file is not a template").
			Under("not-a-template").Fix("to have it filled in, make line 1 %q", templateHeader)
	}
	return false
}

// findOutsideComments gives the offset of one of texts, or -1 if the cloud-config has them only in YAML's comments.
func (p *part) findOutsideComments(texts ...string) int {
	for _, text := range texts {
		at := bytes.Index(p.body, []byte(text))
		if at < 0 {
			continue
		}
		used := p.root == nil
		walk(p.root, func(n *pyyaml.Node) {
			if !used && strings.Contains(n.Text, text) {
				used = true
				lines := bytes.SplitN(p.body, []byte("\n"), max(n.Pos.Line-p.pos.Line+1, 1))
				from := len(p.body) - len(lines[len(lines)-1])
				at = from + max(bytes.Index(p.body[from:], []byte(text)), 0)
			}
		})
		if used {
			return at
		}
	}
	return -1
}

func (p *part) checkCommands(root *pyyaml.Node, problems *diag.List) {
	version := p.guest.CloudInit
	for _, key := range []string{"bootcmd", "runcmd"} {
		p.checkCommandList(key, root.Get(key), problems)
		for _, command := range root.Get(key).Elements() {
			if command.Kind == pyyaml.Null && (version == "" || version.Before(emptyCommandSince)) {
				problems.Warnf(command.Pos, "an empty item makes cloud-init before %s drop all of %s", emptyCommandSince, key).
					Under("empty-value").Fix("remove it")
			}
		}
	}
}

// checkMount judges the line of fstab that an item of mounts becomes.
func checkMount(mount *pyyaml.Node, problems *diag.List) {
	if len(mount.Items) < 4 || mount.Items[1].IsNull() { // With no mount point, it removes a line.
		return
	}
	var fields []string // from the options on
	for _, item := range mount.Items[3:] {
		fields = append(fields, strings.Fields(cmp.Or(item.TextOrEmpty(), "0"))...)
	}
	isWord := func(field string) bool { return strings.Trim(field, "-0123456789") != "" }
	const hint = `put the options in one pair of quotes, with no spaces, as in "defaults,nofail"`
	switch {
	case len(fields) > 1 && slices.ContainsFunc(fields[1:min(len(fields), 3)], isWord):
		problems.Errorf(mount.Pos, "this item of mounts has options where two numbers belong, so mount would ignore it").
			Under("mount-fields").Fix(hint)
	case len(mount.Items) > 6:
		problems.Errorf(mount.Pos, "this item of mounts has %d fields, and fstab takes six", len(mount.Items)).
			Under("mount-fields").Fix(hint)
	}
}

func checkNetworkKey(root *pyyaml.Node, problems *diag.List) {
	for _, pair := range root.Pairs {
		if pair.Key.Text == "network" {
			problem := problems.Warnf(pair.Key.Pos, "cloud-init never reads network settings from user-data").
				Under("network-in-user-data").Fix("move them to a file of their own, and give it as network-config")
			if pair.Value.Get("version") != nil || pair.Value.Get("ethernets") != nil ||
				len(pair.Value.Get("config").Elements()) > 0 {
				problem.Severity = diag.Error
			}
		}
	}
}

// checkNames judges only the form of a time zone, since the builder's own list of them may differ from the node's.
func checkNames(root *pyyaml.Node, problems *diag.List) {
	if zone := root.Get("timezone"); zone.Is(pyyaml.String) && zone.Text != "" && zone.Text != "localtime" {
		name := strings.TrimPrefix(strings.TrimPrefix(zone.Text, "posix/"), "right/")
		if strings.Trim(name, secret.HashDigits[1:]+"_+-") != "" || strings.EqualFold(name, "UTC") && name != "UTC" ||
			slices.ContainsFunc(strings.Split(name, "/"), func(word string) bool {
				return word == "" || word[0] < 'A' || word[0] > 'Z'
			}) {
			problems.Errorf(zone.Pos, "timezone %.60q is not the name of a zone", zone.Text).Under("timezone").
				Fix("write it as in UTC or America/New_York; letter case matters")
		}
	}
	for _, key := range []string{"hostname", "fqdn"} {
		if name := root.Get(key); name.Is(pyyaml.String) && strings.ContainsAny(name.Text, " \t/:,") &&
			!strings.Contains(name.Text, "{{") {
			problems.Errorf(name.Pos, "%s cannot be %.80q", key, name.Text).
				Under("hostname").Fix("use letters, digits, hyphens and dots")
		}
	}
}

func checkFile(file *pyyaml.Node, problems *diag.List) {
	checkMode(file.Get("permissions"), problems)
	path := file.Get("path")
	if path.Is(pyyaml.String) && (path.Text == "" || strings.HasPrefix(path.Text, "~") || strings.HasPrefix(path.Text, "$")) {
		problems.Errorf(path.Pos, "write_files.path must be a whole path: cloud-init expands neither ~ nor $").
			Under("file-path").Fix("start it with /")
	}
	checkEncoding(file, problems)
}

func checkEncoding(file *pyyaml.Node, problems *diag.List) {
	if _, err := fileContent(file); err != nil {
		problems.Errorf(file.Get("content").Pos,
			"write_files.content is not valid %s, so this file and those after it would not be written",
			file.Get("encoding").Text).Under("file-encoding").
			Fix("encode it again, or remove `encoding` if it is plain text")
	}
}

// fileContent decodes an item of write_files.
func fileContent(file *pyyaml.Node) (data []byte, err error) {
	content := file.Get("content")
	encoding := file.Get("encoding")
	if content.IsNull() {
		return nil, nil
	}
	data = scalarBytes(content)
	if !encoding.Is(pyyaml.String) {
		return data, nil
	}
	name := strings.ToLower(strings.TrimSpace(encoding.Text))
	if strings.HasSuffix(name, "64") {
		if bytes.ContainsAny(data, "#$:;{}") { // Python would skip these and write rubbish.
			return nil, strconv.ErrSyntax
		}
		data, err = decodeBase64(string(data))
	}
	if err != nil || !strings.HasPrefix(name, "gz") {
		return data, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, min(textfile.MaxSize, 50*int64(len(data))+4096)))
}

func checkMode(mode *pyyaml.Node, problems *diag.List) {
	if mode.Is(pyyaml.String) {
		digits := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(mode.Text)), "0o")
		if value, err := strconv.ParseUint(digits, 8, 32); err != nil || value > 0o177777 {
			problems.Errorf(mode.Pos, "write_files.permissions %.20q is not an octal mode, so the file would get 0644",
				mode.Text).Under("file-mode").Fix("write it as in '0640'")
		}
	}
	if !mode.Is(pyyaml.Int) {
		return
	}
	value := mode.Int().Int64()
	// Programs that write YAML give 0644 as 420.
	usual := []int64{
		0o400, 0o440, 0o444, 0o500, 0o550, 0o555, 0o600, 0o640, 0o644, 0o660, 0o664, 0o666, 0o700, 0o740, 0o744, 0o750,
		0o755, 0o770, 0o775, 0o777,
	}
	if mode.Text[0] == '0' || slices.Contains(usual, value) {
		problems.Warnf(mode.Pos, "write_files.permissions gives mode %04o, but cloud-init's schema wants it as text", value).
			Under("file-mode-unquoted").Fix("write '%04o'", value)
	} else {
		problems.Errorf(mode.Pos, "write_files.permissions %s is a decimal number, which gives mode %04o", mode.Text, value).
			Under("file-mode").Fix("write it in octal and in quotes, as in '0%s'", mode.Text)
	}
}
