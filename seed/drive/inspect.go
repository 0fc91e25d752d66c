package drive

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"path"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/launch"
	"cfgdrive/internal/ondrive/envfile"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/secret"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed/cloudinit"
	"cfgdrive/seed/image/installer"
	"cfgdrive/seed/image/volume"
	"cfgdrive/seed/network"
)

// Summary is what a drive would tell a node.
type Summary struct {
	Path       string            `json:"path"`
	Format     Format            `json:"format"`
	Names      volume.Names      `json:"names,omitempty"`
	Bootable   bool              `json:"bootable"`
	Installer  *installer.Info   `json:"installer,omitempty"`
	Label      string            `json:"label"`
	Layout     layout.Layout     `json:"layout"`
	InstanceID string            `json:"instance_id"`
	Hostname   string            `json:"hostname"`
	Network    []string          `json:"network"`
	UserData   []Part            `json:"user_data"`
	VendorData []Part            `json:"vendor_data"`
	Env        map[string]string `json:"env"`
	Plan       string            `json:"plan"`
	Sealed     string            `json:"sealed,omitempty"`
	Manifest   bool              `json:"manifest"`
	Builder    string            `json:"builder,omitempty"` // cfgdrive's version
	Sources    []manifest.Source `json:"sources"`
	Size       int64             `json:"size"` // of the decoded image, or of a folder's files
	Contents   []Usage           `json:"contents"`
	Problems   diag.List         `json:"problems"`
}

// Part is one part of user-data or vendor-data.
type Part struct {
	cloudinit.Part
	Text string `json:"text,omitempty"` // empty for binary data, and for our boothook, which Summary.Env describes
}

// Usage is the size of a file or tree near the top of the drive.
type Usage struct {
	Path  string `json:"path"`
	Files int    `json:"files"`
	Bytes int64  `json:"bytes"`
}

// Inspect reads the seed files as cloud-init would, and checks them as `build` checks its inputs.
func (d *Drive) Inspect(showSecrets bool) Summary {
	s := Summary{
		Path: d.Path, Format: d.Format, Names: d.volume.Names, Bootable: d.Bootable, Label: d.Label, Layout: d.Layout,
		Network: []string{}, UserData: []Part{}, VendorData: []Part{}, Env: map[string]string{},
		Sources: []manifest.Source{}, Contents: d.usage(), Problems: diag.List{}, Installer: d.Installer,
	}
	_, s.Size = d.count()
	if d.raw != nil {
		s.Size = d.raw.Size()
	}
	if d.Manifest != nil {
		s.Manifest = true
		s.Plan = d.Manifest.Plan
		s.Sealed = d.SealedNote()
		s.Builder = d.Manifest.Builder
		s.Sources = append(s.Sources, d.Manifest.Sources...)
	}
	d.checkLayout(&s.Problems)
	if d.Layout != "" {
		d.inspectSeed(&s, showSecrets)
	}
	return s
}

func (d *Drive) inspectSeed(s *Summary, showSecrets bool) {
	seed, config := d.Seed(&s.Problems)
	if seed.MetaData != nil {
		s.InstanceID, s.Hostname = seed.MetaData.InstanceID, seed.MetaData.Hostname
	}
	for _, userData := range seed.UserData {
		s.UserData, s.Env = describeParts(userData, showSecrets)
	}
	if text, found := d.SealedEnv(); found {
		s.Env = describeEnv(text, screenUnless(showSecrets))
	}
	if seed.VendorData != nil {
		s.VendorData, _ = describeParts(seed.VendorData.AsUserData(), showSecrets)
	}
	if config != nil {
		s.Network = append(s.Network, config.Summary()...)
	}
	seed.Check(&s.Problems)
}

// Seed reads and checks each file that cloud-init would. What the drive lacks is nil.
func (d *Drive) Seed(problems *diag.List) (seed cloudinit.Seed, config *network.Config) {
	paths := d.seedFiles()
	hashes := d.checkListing(problems)
	read := func(at string) (name string, data []byte, found bool) {
		i, found := d.volume.Index(d.resolve(at))
		if !found {
			d.checkAbsent(at, problems)
			return "", nil, false
		}
		name = d.Path + "/" + at
		content, err := d.content(&d.volume.Entries[i])
		if err == nil {
			defer content.Close()
			data, err = textfile.ReadAll(name, content)
		}
		if err == nil && hashes[i] != "" && !matches(sha256.Sum256(data), hashes[i]) {
			err = d.changed(at)
		}
		return name, data, !problems.Add(d.pos(), err)
	}
	seed.Layout = d.Layout
	if name, data, found := read(paths.MetaData); found {
		seed.MetaData = cloudinit.ReadMetaData(d.Layout, name, data, problems)
	}
	if name, data, found := read(paths.UserData); found {
		seed.UserData = append(seed.UserData, cloudinit.ReadUserData(name, data, problems))
	}
	if name, data, found := read(paths.VendorData); found {
		seed.VendorData = cloudinit.ReadVendorData(d.Layout, name, data, problems)
	}
	if name, data, found := read(paths.Network); found {
		config = network.Read(d.Layout, name, data, problems)
	}
	return seed, config
}

// checkAbsent catches an optional file that is there under a name that cloud-init does not read.
func (d *Drive) checkAbsent(at string, problems *diag.List) {
	if hint := d.hintAt(at); hint != "" && d.Manifest == nil && !slices.Contains(d.requiredFiles(), at) {
		problems.Warnf(d.pos(), "there is no %s, so cloud-init does without", at).Hint = hint
	}
}

// describeParts takes the env out of our boothook. Any part may tell that a variable is secret, so all are read first.
func describeParts(userData *cloudinit.UserData, showSecrets bool) ([]Part, map[string]string) {
	screen := screenUnless(showSecrets)
	if screen != nil {
		for i := range userData.Parts() {
			screen.Learn(userData.PartText(i, true))
		}
	}
	parts, values := []Part{}, map[string]string{}
	for i, about := range userData.Parts() {
		text, ours := launch.Env(userData.PartText(i, true))
		if !ours {
			parts = append(parts, Part{about, userData.ScreenedText(i, screen)})
			continue
		}
		parts = append(parts, Part{Part: about})
		values = describeEnv(text, screen)
	}
	return parts, values
}

// describeEnv gives an env file's variables. Without a screen they have their secrets.
func describeEnv(text []byte, screen *secret.Screen) map[string]string {
	env := new(envfile.Env)
	env.Parse("env", text, new(diag.List))
	values := map[string]string{}
	repeats := secret.Redactor(credentialsIn(env))
	for _, v := range env.Vars() {
		values[v.Name] = v.Value
		if screen != nil {
			values[v.Name] = repeats.Replace(screen.Value([]string{v.Name}, v.Value))
		}
	}
	return values
}

// screenUnless gives nil if secrets are to be shown.
func screenUnless(showSecrets bool) *secret.Screen {
	if showSecrets {
		return nil
	}
	return new(secret.Screen)
}

func credentialsIn(env *envfile.Env) (secrets []string) {
	for _, v := range env.Vars() {
		secrets = append(secrets, secret.Credentials(v.Name, v.Value)...)
	}
	return secrets
}

// usage adds up files by their top folder, and one level further down where the sources lie.
func (d *Drive) usage() []Usage {
	byTop := map[string]Usage{}
	for i := range d.volume.Entries {
		if entry := &d.volume.Entries[i]; entry.Mode.IsRegular() {
			top, rest, _ := strings.Cut(entry.Path, "/")
			if top == path.Dir(manifest.ModelPath) {
				below, _, _ := strings.Cut(rest, "/")
				top = path.Join(top, below)
			}
			byTop[top] = Usage{top, byTop[top].Files + 1, byTop[top].Bytes + entry.Size}
		}
	}
	usage := slices.AppendSeq([]Usage{}, maps.Values(byTop))
	slices.SortFunc(usage, func(a, b Usage) int { return cmp.Compare(a.Path, b.Path) })
	return usage
}
