package seed

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/inventory"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/ondrive/sealed"
	"cfgdrive/internal/secret"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed/image"
	"cfgdrive/seed/image/boot"
	"cfgdrive/seed/source"
	"cfgdrive/seed/spec"
	"cfgdrive/seed/tree"
)

// keepShared is how much of the trees that drives share is held in memory. The rest is read again for each.
const keepShared = 48 << 20

// keepOfModel is the share of that which one model takes.
const keepOfModel = 8 << 20

// assemble makes the drive's tree. It leaves d.root nil if a part is missing.
func (j *Job) assemble(ctx context.Context, d *Drive) {
	sealer := j.readSealer(d)
	a := assembly{Drive: d, root: tree.NewDir(0o755), whole: true}
	for _, p := range d.parts {
		if !slices.Contains([]spec.Key{spec.Formulas, spec.FormulaPackages, spec.Image, spec.InstallerKernel}, p.key) {
			p.Dest = cmp.Or(j.Places[p.key], p.Dest)
			j.refuseBMCPassword(p, &d.problems)
			a.addPart(j.scanCheckout(ctx, d, p))
		}
	}
	j.addFormulas(&a)
	if key := d.Get(spec.GPGKey); key.IsSet() {
		at := cmp.Or(j.Places[spec.GPGKey], manifest.GPGKeyPath)
		a.add(key.Pos, at, j.inputs.gpgKeys.file(&j.inputs, key, &d.problems, parseGPGKey))
	}
	a.refuseReserved()
	if d.Plan != nil && d.Plan.UsesInventory() { // Other drives are spared a new instance id whenever the fleet changes.
		fleet := inventory.Marshal(d.Seed.Hostname, j.hosts())
		a.add(d.Get(spec.Plan).Pos, manifest.FleetPath, tree.NewFile(0o644, fleet))
	}
	if sealer != nil {
		a.add(d.Pos, sealed.EnvPath, tree.NewFile(0o600, d.env.Marshal()))
	}
	forTheAgent := a.root
	if d.Plan != nil {
		j.addPlan(ctx, &a)
	}
	a.addSeedFiles()
	a.closeTop()
	if d.Has(spec.Boot) {
		j.addBase(&a)
	}
	if d.format().Installs {
		j.readInstaller(ctx, d)
	}
	if sealer != nil {
		d.sealing = &sealing{Sealer: sealer}
		if d.problems.Add(d.Pos, d.sealing.layOut(a.root, forTheAgent)) {
			return
		}
	}
	d.format().CheckTree(d.packedTree(a.root), image.CheckOptions{Pos: d.Get(spec.Format).Pos}, &d.problems)
	if a.whole {
		d.root = a.root
	}
}

// packedTree is the drive's tree as an image holds it.
func (d *Drive) packedTree(root *tree.Entry) *tree.Entry {
	if d.sealing == nil {
		return root
	}
	return d.sealing.packed
}

type assembly struct {
	*Drive
	root  *tree.Entry
	whole bool
}

// add puts entry on the drive. A nil entry is one that could not be made, and whose problem is already reported.
func (a *assembly) add(pos diag.Pos, at string, entry *tree.Entry) {
	if entry == nil {
		a.whole = false
		return
	}
	root, err := a.root.With(at, entry)
	if !a.problems.Add(pos, err) {
		a.root = root
	}
}

func (a *assembly) addPart(p part, entry *tree.Entry) {
	switch {
	case entry == nil:
	case p.key != spec.Add && !entry.IsDir():
		a.problems.Errorf(p.Pos, "%s must be a folder, and %s is a file", p.key, secret.PublicURL(p.Address))
		entry = nil
	case p.Dest == "" || strings.HasSuffix(p.Dest, "/") && !entry.IsDir():
		name, _ := filepath.Abs(p.Path)
		p.Dest = path.Join(p.Dest, filepath.Base(name))
	}
	p.Source.Path = path.Clean(p.Dest)
	a.sources = append(a.sources, p.Source)
	a.add(p.Pos, p.Source.Path, entry)
}

// scan lists a source once, however many drives pack it.
func (j *Job) scan(ctx context.Context, d *Drive, p part) *tree.Entry {
	if p.Path == "" {
		return nil
	}
	options := tree.ScanOptions{Omit: j.inputs.outputs}
	if p.Fetched {
		options.Outside = tree.RefuseFetched
	} else if d.Has(spec.FollowLinks) {
		options.Outside = tree.FollowOutside
	}
	if p.key == spec.Model {
		options.KeepAbsolute = isServiceClass
	}
	options.Lazy = p.key == spec.Add && j.inputs.uses[p.Path] == 1 && d.measuresWhilePacking()
	key := fmt.Sprint(options.Outside, p.key == spec.Model, p.Path)
	return j.inputs.trees.get(key, &d.problems, func(problems *diag.List) *tree.Entry {
		j.inputs.note(spec.Value{Text: p.Path, Pos: p.Pos})
		if p.key == spec.Model && d.Has(spec.Plan) { // Its files are small, and the checks read them too.
			options.Keep = j.inputs.reserve(keepOfModel)
		}
		root, err := tree.Scan(ctx, p.Path, options)
		if err == nil {
			err = stripCredentials(root, p, problems)
		}
		if err == nil && (j.inputs.uses[p.Path] > 1 || p.key == spec.Agent && len(j.Drives) > 1) {
			_, size := root.Totals()
			err = tree.Load(ctx, root.Files(), j.inputs.reserve(size))
		}
		if problems.Add(p.Pos, err) {
			return nil
		}
		return root
	})
}

// measuresWhilePacking reports whether the sizes and modes of added files are first needed as they are written.
// A plan's checks look at them, and so does what joins the drive to a base.
func (d *Drive) measuresWhilePacking() bool {
	return d.format().Measures && !d.Has(spec.Plan) && !d.Has(spec.Boot)
}

// isServiceClass recognises the links with which a model points at the formulas that the node installs.
func isServiceClass(at string) bool { return strings.Contains("/"+at, "/classes/service/") }

// reserve grants up to size bytes of what is left of keepShared.
func (in *inputs) reserve(size int64) int64 {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	size = min(size, keepShared-in.kept)
	in.kept += size
	return size
}

func stripCredentials(root *tree.Entry, p part, problems *diag.List) error {
	for at, entry := range root.All() {
		if !entry.IsFile() || !source.HoldsCredentials(at) {
			continue
		}
		if err := entry.Measure(); err != nil {
			return err
		}
		if entry.Size > textfile.MaxSize {
			continue
		}
		text, err := entry.Bytes()
		if err != nil {
			return err
		}
		if stripped := source.StripCredentials(at, text); !bytes.Equal(stripped, text) {
			entry.SetData(stripped)
			problems.Notef(p.Pos, "the credentials in %s are left out of the drive", at)
		}
	}
	return nil
}

// refuseReserved keeps added files out of the places where they would hide ours.
func (a *assembly) refuseReserved() {
	paths := a.layout().Paths()
	reserved := []string{path.Dir(manifest.Path), paths.UserData, paths.MetaData, paths.VendorData, paths.Network}
	if versions := a.root.Lookup("openstack"); versions != nil {
		for _, version := range versions.Children {
			if strings.HasPrefix(version.Name, "20") { // cloud-init prefers a dated folder to latest.
				reserved = append(reserved, "openstack/"+version.Name)
			}
		}
	}
	for _, at := range reserved {
		if a.root.Lookup(at) != nil {
			a.problems.Errorf(a.Get(spec.Add).Pos, "add puts %s on the drive, in the way of cfgdrive's own files", at).
				Fix("add it under another name, or give it as user-data, meta-data, vendor-data or network-config")
			a.root = tree.NewDir(0o755)
			a.whole = false
		}
	}
}

func (j *Job) addPlan(ctx context.Context, a *assembly) {
	pos := a.Get(spec.Plan).Pos
	a.add(pos, manifest.PlanPath, tree.NewFile(0o644, a.Plan.Source))
	if j.Preview {
		return
	}
	binary := j.findAgent(a.Drive, &a.problems)
	agent := j.scan(ctx, a.Drive, part{spec.Agent, source.Request{Pos: pos}, source.Result{Path: binary}})
	if agent != nil {
		agent = withPerm(agent, 0o755)
	}
	a.add(pos, manifest.AgentPath, agent)
}

// addSeedFiles adds what cloud-init reads. The files that hold the drive's id are left to fillLateFiles.
func (a *assembly) addSeedFiles() {
	paths, seed := a.layout().Paths(), &a.Seed
	if a.network != nil {
		seed.RouteHook = a.network.RouteHook(a.layout())
		a.add(a.Pos, paths.Network, tree.NewFile(0o600, a.network.For(a.Guest, a.Texts(spec.Allow)).Pack(a.layout(), &a.problems)))
	}
	data, err := seed.PackVendorData()
	if !a.problems.Add(a.Get(spec.VendorData).Pos, err) && data != nil {
		a.add(a.Pos, paths.VendorData, tree.NewFile(0o600, data))
	}
	if len(seed.UserData) > 0 || seed.User != nil || seed.Boothook || a.layout() == layout.NoCloud {
		a.add(a.Pos, paths.UserData, tree.NewLateFile(0o600))
	}
	a.add(a.Pos, paths.MetaData, tree.NewLateFile(0o600))
	a.add(a.Pos, manifest.IDPath, tree.NewLateFile(0o644))
	a.add(a.Pos, manifest.Path, tree.NewLateFile(0o644))
}

// closeTop makes the top level root-only. What lies below keeps ordinary modes, since `rsync -a` carries them along.
func (a *assembly) closeTop() {
	for i, entry := range a.root.Children {
		a.problems.Add(a.Pos, entry.Measure())
		if !entry.IsLink() {
			a.root.Children[i] = withPerm(entry, entry.Mode.Perm()&0o700)
		}
	}
}

func withPerm(entry *tree.Entry, perm fs.FileMode) *tree.Entry {
	changed := *entry
	changed.Mode = entry.Mode.Type() | perm
	return &changed
}

func (j *Job) addBase(a *assembly) {
	setting := a.Get(spec.Boot)
	options := boot.Options{Label: a.layout().Label(), KernelArgs: a.Texts(spec.KernelArg), HasPlan: a.Has(spec.Plan)}
	key := fmt.Sprintf("%q %#v", setting.Path(), options)
	a.base = j.inputs.bases.get(key, &a.problems, func(problems *diag.List) *boot.Base {
		j.inputs.note(setting)
		return boot.Open(setting.Path(), options, problems)
	})
	if a.base == nil {
		return
	}
	root, err := a.base.Merge(a.root)
	if !a.problems.Add(setting.Pos, err) {
		a.root = root
	}
}
