package seed

import (
	"cmp"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/secret"
	"cfgdrive/seed/cloudinit"
	"cfgdrive/seed/spec"
)

// checkClearPart refuses credentials in what a sealed drive leaves readable. A password's hash
// is one too, as guesses can be tested against it. These findings cannot be passed over, so they are only the sure ones.
func (d *Drive) checkClearPart() {
	const toEnv = "give it with `env` or `add`, which are sealed, and have a step of the plan use it"
	refuse := func(at diag.Pos, what, fix string) {
		d.problems.Errorf(at, "%s, which a sealed drive leaves in the clear", what).Fix("%s", fix)
	}
	if user := d.Seed.User; user != nil && user.Password != "" {
		at := cmp.Or(d.Get(spec.CloudUserPass), d.Get(spec.CloudUserPassFile), d.Get(spec.CloudUserPassEnv)).Pos
		refuse(at, "the password's hash would go into the user-data", "log in with ssh-keys, or set the password in the plan")
	}
	for _, file := range d.Seed.UserData {
		if at, found := credentialInUserData(file); found {
			refuse(at, "there is a credential in the user-data", toEnv)
		}
	}
	if vendor := d.Seed.VendorData; vendor != nil {
		if _, found := credentialInUserData(vendor.AsUserData()); found {
			refuse(d.Get(spec.VendorData).Pos, "there is a credential in the vendor-data", toEnv)
		}
	}
	if d.Seed.MetaData != nil {
		text, _ := d.Seed.PackMetaData("id") // Packing reports a failure.
		if name := credentialInYAML(text); name != "" {
			refuse(d.Get(spec.MetaData).Pos, "`"+name+"` holds a credential in the meta-data", toEnv)
		}
	}
	if file := d.sealing.open.Lookup(d.layout().Paths().Network); file != nil {
		text, _ := file.Bytes() // It is in memory.
		if name := credentialInYAML(text); name != "" {
			at := cmp.Or(d.Get(spec.NetworkConfig), d.Get(spec.NetworkData)).Pos
			refuse(at, "`"+name+"` holds a credential in the network settings", toEnv)
		}
	}
	for _, argument := range d.Settings[spec.KernelArg] {
		if isCredential("", argument.Text) {
			refuse(argument.Pos, "there is a credential on the kernel's command line", toEnv)
		}
	}
	if at, found := credentialInPlan(d.Plan); found {
		refuse(at, "there is a credential in the plan", "make it a variable, and give its value with `env`, which is sealed")
	}
}

// checkSealing finds what would work only on a drive that is not sealed.
func (d *Drive) checkSealing() {
	if d.sealing == nil {
		return
	}
	d.checkClearPart()
	for _, text := range d.Seed.Texts() {
		if offset := strings.Index(string(text.Body), d.Seed.EnvPath); offset >= 0 {
			d.problems.Warnf(text.At(offset), "a sealed drive writes %s only after the user-data has run", d.Seed.EnvPath).
				Fix("move what needs it into a step of the plan").Under("env-still-sealed")
		}
	}
	if d.Forecast.DriveFromURL && len(d.sources) > 0 {
		d.problems.Errorf(d.Get(spec.SealTo).Pos,
			"the plan would download its drive, and a node opens only a sealed drive that it has been given").
			Fix("unset the drive's URL and attach this drive, or copy it to the node for `cfgdrive-agent run --drive FILE`")
	}
}

// credentialInUserData gives the line where that can be told, and else the file.
func credentialInUserData(file *cloudinit.UserData) (at diag.Pos, found bool) {
	alone := cloudinit.Seed{UserData: []*cloudinit.UserData{file}}
	texts := alone.Texts()
	hashed := slices.ContainsFunc(texts, func(text cloudinit.Text) bool { return holdsHash(string(text.Body)) })
	if !hashed && !alone.HoldsSecrets() {
		return at, false
	}
	for _, text := range texts {
		offset := 0
		for line := range strings.Lines(string(text.Body)) {
			if isCredential("", line) {
				return text.At(offset), true
			}
			offset += len(line)
		}
	}
	return diag.Pos{File: texts[0].At(0).File}, true
}

func holdsHash(text string) bool {
	outsideHash := func(r rune) bool { return !strings.ContainsRune(secret.HashDigits+"$=", r) }
	return slices.ContainsFunc(strings.FieldsFunc(strings.ReplaceAll(text, `\$`, "$"), outsideHash), func(word string) bool {
		return secret.IsHash(word[max(strings.IndexByte(word, '$'), 0):])
	})
}

// isCredential judges a value and the name that it stands under, which may be empty.
func isCredential(name, value string) bool {
	var scanner secret.Scanner
	scanner.Text(value)
	return scanner.FoundPlain() || holdsHash(value) || secret.Holds(name, value)
}

// findScalar gives the first scalar of which matches holds. keys are those that lead to it.
func findScalar(node *pyyaml.Node, keys []string, matches func(keys []string, value *pyyaml.Node) bool) *pyyaml.Node {
	if node.IsScalar() && !node.IsNull() && len(keys) > 0 && matches(keys, node) {
		return node
	}
	for _, item := range node.Items {
		if found := findScalar(item, keys, matches); found != nil {
			return found
		}
	}
	for _, pair := range node.Pairs {
		if found := findScalar(pair.Value, append(keys, pair.Key.Text), matches); found != nil {
			return found
		}
	}
	return nil
}

// credentialInYAML gives the key of the first credential in meta-data or network settings, or "".
func credentialInYAML(text []byte) (name string) {
	document, err := pyyaml.Parse("", text)
	if err != nil || document.Root == nil {
		return ""
	}
	findScalar(document.Root, nil, func(keys []string, value *pyyaml.Node) bool {
		key, path := keys[len(keys)-1], strings.Join(keys, ".")
		isTunnelNumber := key == "key" && strings.Trim(value.Text, "0123456789.") == ""
		isWireGuard := strings.HasSuffix(path, ".keys.private") || strings.HasSuffix(path, ".keys.shared")
		if isWireGuard && !strings.HasPrefix(value.Text, "/etc/") || key == "pin" ||
			!isTunnelNumber && isCredential(key, value.Text) {
			name = key
		}
		return name != ""
	})
	return name
}

// credentialInPlan looks at what is written out. Templates and a shell's variables only say where a value comes from.
func credentialInPlan(p *plan.Plan) (at diag.Pos, found bool) {
	for _, variable := range p.Variables {
		given := variable.Default.TextOrEmpty()
		isSecret := variable.Secret || secret.Holds(variable.Name, given)
		if isSecret && given != "" && !strings.Contains(given, "{{") {
			return variable.Default.Pos, true
		}
	}
	node := findScalar(p.Written, nil, func(keys []string, value *pyyaml.Node) bool {
		name := keys[len(keys)-1]
		if slices.Contains(keys, "pillar") || name == "key" { // These name a secret's place.
			name = ""
		}
		for line := range strings.Lines(value.Text) {
			isReference := strings.Contains(line, "{{") || strings.Contains(line, "$") && !holdsHash(line)
			if !isReference && name != "description" && isCredential(name, strings.TrimSpace(line)) {
				return true
			}
		}
		return false
	})
	if node == nil {
		return at, false
	}
	return node.Pos, true
}
