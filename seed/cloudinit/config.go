package cloudinit

import (
	"bytes"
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
	root := p.parseYAML(problems)
	switch {
	case root == nil:
		return
	case root.Kind == pyyaml.Null:
		first, _, _ := bytes.Cut(bytes.TrimSpace(p.body), []byte("\n"))
		if hasConfigKey(bytes.TrimSpace(first[min(len(first), len("#cloud-config")):])) {
			problems.Errorf(p.pos, "the settings are on the #cloud-config line, so they are a comment").As("header").
				Fix("restore the file's line breaks")
			return
		}
		p.empty = true
		return
	case root.Kind != pyyaml.Map:
		problems.Errorf(root.Pos, "a cloud-config must be a map of keys, not %s", root.Kind).As("wrong-type").
			Fix("write `key: value`, with a space after the colon")
		return
	}
	p.config = root
	var found diag.List
	keyTable().check(root, &found)
	p.readMergeRule(&found)
	checkCommands(root, &found)
	for _, file := range root.Get("write_files").Elements() {
		checkFile(file, &found)
	}
	checkAccounts(root, &found)
	checkNetworkKey(root, &found)
	checkNames(root, &found)
	slices.SortStableFunc(found, func(a, b *diag.Problem) int { return a.Line - b.Line })
	*problems = append(*problems, found...)
}

// refuseUnrendered catches a template that cloud-init would take for plain YAML.
func (p *part) refuseUnrendered(problems *diag.List) bool {
	head := p.body[:min(len(p.body), 200)]
	first, rest, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
	hasTags := bytes.Contains(p.body, []byte("{{")) || bytes.Contains(p.body, []byte("{%"))
	switch {
	case !hasTags:
		return false
	case detect(first) == template:
		problems.Errorf(p.pos, "this jinja template is labelled text/cloud-config, so cloud-init would not render it").
			As("template-header").Fix("label it text/jinja2")
		return true
	case detect(rest) == template:
		problems.Errorf(p.at(len(first)+1), "%q counts only on line 1, so cloud-init would not render this", templateHeader).
			As("template-header").Fix("move it above #cloud-config")
		return true
	}
	for _, use := range []string{"{{ v1.", "{{ ds.", "{{v1.", "{{ds."} {
		if at := bytes.Index(p.body, []byte(use)); at >= 0 {
			problems.Warnf(p.at(at), "this stays as it is written, because the file is not a template").As("not-a-template").
				Fix("to have it filled in, make line 1 %q", templateHeader)
			break
		}
	}
	return false
}

func checkCommands(root *pyyaml.Node, problems *diag.List) {
	for _, key := range []string{"bootcmd", "runcmd"} {
		for _, command := range root.Get(key).Elements() {
			if command.Kind == pyyaml.Null {
				problems.Warnf(command.Pos, "an empty item makes cloud-init before 21.4 drop all of %s", key).
					As("empty-value").Fix("remove it")
			}
		}
	}
}

func checkNetworkKey(root *pyyaml.Node, problems *diag.List) {
	for _, pair := range root.Pairs {
		if pair.Key.Text == "network" {
			problem := problems.Warnf(pair.Key.Pos, "cloud-init never reads network settings from user-data").
				As("network-in-user-data").Fix("move them to a file of their own, and give it as network-config")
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
			problems.Errorf(zone.Pos, "timezone %.60q is not the name of a zone", zone.Text).As("timezone").
				Fix("write it as in UTC or America/New_York; letter case matters")
		}
	}
	for _, key := range []string{"hostname", "fqdn"} {
		if name := root.Get(key); name.Is(pyyaml.String) && strings.ContainsAny(name.Text, " \t/:,") &&
			!strings.Contains(name.Text, "{{") {
			problems.Errorf(name.Pos, "%s cannot be %.80q", key, name.Text).
				As("hostname").Fix("use letters, digits, hyphens and dots")
		}
	}
}

func checkFile(file *pyyaml.Node, problems *diag.List) {
	checkMode(file.Get("permissions"), problems)
	path := file.Get("path")
	if path.Is(pyyaml.String) && (path.Text == "" || strings.HasPrefix(path.Text, "~") || strings.HasPrefix(path.Text, "$")) {
		problems.Errorf(path.Pos, "write_files.path must be a whole path: cloud-init expands neither ~ nor $").
			As("file-path").Fix("start it with /")
	}
	if _, err := fileContent(file); err != nil {
		problems.Errorf(file.Get("content").Pos,
			"write_files.content is not valid %s, so this file and those after it would not be written",
			file.Get("encoding").Text).As("file-encoding").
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
				mode.Text).As("file-mode").Fix("write it as in '0640'")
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
			As("file-mode-unquoted").Fix("write '%04o'", value)
	} else {
		problems.Errorf(mode.Pos, "write_files.permissions %s is a decimal number, which gives mode %04o", mode.Text, value).
			As("file-mode").Fix("write it in octal and in quotes, as in '0%s'", mode.Text)
	}
}
