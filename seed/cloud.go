package seed

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed/cloudinit"
	"cfgdrive/seed/guest"
	"cfgdrive/seed/network"
	"cfgdrive/seed/spec"
)

func (d *Drive) layout() layout.Layout { return layout.Layout(d.Choice(spec.Layout)) }

func (j *Job) readNetwork(d *Drive) {
	if file := cmp.Or(d.Get(spec.NetworkConfig), d.Get(spec.NetworkData)); file.IsSet() {
		d.network = j.inputs.networks.file(&j.inputs, file, &d.problems, network.Load)
		return
	}
	given := false
	joined := func(key spec.Key) network.Value {
		given = given || d.Has(key) && key != spec.Interface
		return network.Value{Text: strings.Join(d.Texts(key), ","), Pos: d.Get(key).Pos}
	}
	flags := network.Flags{
		IP: joined(spec.IP), Netmask: joined(spec.Netmask), Gateway: joined(spec.Gateway),
		MAC: joined(spec.MAC), Interface: joined(spec.Interface), MTU: joined(spec.MTU),
	}
	if d.Has(spec.DNSNameservers) {
		flags.DNS = []network.Value{joined(spec.DNSNameservers)}
	}
	if given && !d.Has(spec.SkipNetwork) {
		d.network = network.FromFlags(flags, &d.problems)
	}
}

// address is the drive's first static one, or "".
func (d *Drive) address() string {
	if d.network == nil || len(d.network.Addresses()) == 0 {
		return ""
	}
	return d.network.Addresses()[0].Addr().String()
}

func (j *Job) readCloudInit(d *Drive) {
	in, problems, seed := &j.inputs, &d.problems, &d.Seed
	seed.Layout = d.layout()
	seed.Guest = d.Guest
	seed.InstanceID = d.givenID
	seed.Name = d.Get(spec.Name).Text
	seed.User = j.cloudUser(d)
	seed.VendorData = loadForGuest(&in.vendorData, in, d, d.Get(spec.VendorData), cloudinit.LoadVendorDataFor)
	complete := true
	for _, file := range d.Settings[spec.UserData] {
		if part := loadForGuest(&in.userData, in, d, file, cloudinit.LoadUserDataFor); part != nil {
			seed.UserData = append(seed.UserData, part)
		} else {
			complete = false
		}
	}
	for _, key := range d.Settings[spec.SSHKey] {
		seed.Keys = append(seed.Keys, cloudinit.ParseKeys(key.Pos, []byte(key.Text), problems)...)
	}
	for _, file := range d.Settings[spec.SSHKeys] {
		keys := in.keys.file(in, file, problems, func(name string, raw []byte, problems *diag.List) []cloudinit.Key {
			return cloudinit.ParseKeys(diag.Pos{File: name}, raw, problems)
		})
		seed.Keys = append(seed.Keys, keys...)
		complete = complete && len(keys) > 0
	}
	if complete { // Else one missing file would draw complaints about the rest.
		seed.Check(problems)
	}
}

// loadForGuest is shared.file for a file that is judged once for each guest.
func loadForGuest[V any](cache *shared[*V], in *inputs, d *Drive, file spec.Value,
	load func(*guest.Guest, string, []byte, *diag.List) *V,
) *V {
	if !file.IsSet() {
		return nil
	}
	return cache.get(fmt.Sprint(d.Guest, file.Path()), &d.problems, func(problems *diag.List) *V {
		if raw, ok := in.readFile(file, problems); ok {
			return load(d.Guest, file.Path(), raw, problems)
		}
		return nil
	})
}

// readIdentity comes first, as a plan's variables default to the hostname.
func (j *Job) readIdentity(d *Drive) {
	d.Seed.Hostname = d.Get(spec.Hostname).Text
	d.Seed.MetaData = j.inputs.metaData.file(&j.inputs, d.Get(spec.MetaData), &d.problems, cloudinit.LoadMetaData)
	d.givenID = d.Get(spec.InstanceID).Text
	if file := d.Seed.MetaData; file != nil {
		d.Seed.Hostname = cmp.Or(d.Seed.Hostname, file.Hostname)
		d.givenID = cmp.Or(d.givenID, file.InstanceID)
	}
	if id := d.Get(spec.InstanceID); id.IsSet() && !validInstanceID(id.Text) {
		d.problems.Errorf(id.Pos, "%q cannot be an instance id", id.Text).Under("instance-id").
			Fix("use up to 255 ASCII characters, without spaces or slashes")
	}
}

// validInstanceID reports whether cloud-init can name a folder after id.
func validInstanceID(id string) bool {
	forbidden := func(r rune) bool { return r <= ' ' || r > '~' || r == '/' }
	return len(id) <= 255 && strings.Trim(id, ".") != "" && !strings.ContainsFunc(id, forbidden)
}

func (j *Job) cloudUser(d *Drive) *cloudinit.User {
	name, password := d.Get(spec.CloudUserName), d.Get(spec.CloudUserPass)
	if file := d.Get(spec.CloudUserPassFile); file.IsSet() {
		password.Pos = file.Pos
		password.Text = j.inputs.passwords.file(&j.inputs, file, &d.problems, parsePassword)
	}
	if variable := d.Get(spec.CloudUserPassEnv); variable.IsSet() {
		password.Pos = variable.Pos
		password.Text = os.Getenv(variable.Text)
		if password.Text == "" {
			// The message leaves out the variable's name, which may be the password given by mistake.
			d.problems.Errorf(variable.Pos, "this environment variable is empty or not set").
				Fix("give the variable's name, and export it")
		}
	}
	if !name.IsSet() {
		if password.IsSet() {
			d.problems.Errorf(password.Pos, "the password is for no user").Fix("add cloud-user-name")
		}
		return nil
	}
	return &cloudinit.User{Name: name.Text, Password: password.Text, Pos: name.Pos}
}

func parsePassword(name string, raw []byte, problems *diag.List) string {
	return textfile.Password(name, raw, string(spec.CloudUserPassEnv), problems)
}
