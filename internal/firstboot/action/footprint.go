package action

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// Footprint is how a step meets the world: what it needs of the node, what it may change there and whom it contacts.
// A field that only the node can render is left as written.
type Footprint struct {
	Files    []string // that must be there
	Programs []string // that must be there: paths, or names in PATH
	Units    []string // that must be there

	Writes    []string // paths that it may make, change or remove, with all that is below them
	AnyFile   bool     // it may do so to other files too, but makes and removes no unit
	Anything  bool     // it may change units too
	Addresses []string // URLs, or HOST:PORT
	Probes    bool     // it only looks whether they answer, and through no proxy
	UsesApt   bool     // it contacts all the sources that apt has on the node
	UsesSalt  bool     // it applies states, which contact what the pillar names
}

// Footprinter is an action that declares its Footprint.
type Footprinter interface {
	Footprint() Footprint
}

// FootprintOf takes an action that declares nothing for one that may change anything.
func FootprintOf(work Action) Footprint {
	if declared, ok := work.(Footprinter); ok {
		return declared.Footprint()
	}
	return Footprint{Anything: true}
}

// given lists the values that are not empty.
func given(values ...string) []string {
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}

func (s *Source) footprint() Footprint {
	switch {
	case s.URL == "":
		return Footprint{}
	case s.isLocal():
		return Footprint{Files: given(s.localPath())}
	case strings.HasPrefix(s.URL, "{"): // A template may bring its own scheme.
		return Footprint{Addresses: given(s.URL)}
	case s.usesWget():
		return Footprint{Programs: given("wget"), Addresses: given(s.address())}
	}
	return Footprint{Addresses: given(s.address())}
}

// Footprint implements Footprinter.
func (d *Drive) Footprint() Footprint { return d.footprint() }

// Footprint implements Footprinter.
func (d *Download) Footprint() Footprint {
	f := d.footprint()
	f.Writes = given(d.Path)
	return f
}

// Footprint implements Footprinter.
func (r *Run) Footprint() Footprint {
	f := Footprint{Anything: true}
	for _, word := range r.Command[min(1, len(r.Command)):] {
		if path.IsAbs(word) {
			f.Writes = append(f.Writes, word)
		}
	}
	if r.Creates != "" { // Then it may not run at all.
		return f
	}
	f.Files = given(r.Dir)
	if _, hasOwnPath := r.Env["PATH"]; len(r.Command) > 0 && !hasOwnPath {
		f.Programs = given(r.Command[0])
	}
	return f
}

// Footprint implements Footprinter.
func (*Set) Footprint() Footprint { return Footprint{} }

// Footprint implements Footprinter.
func (*Warn) Footprint() Footprint { return Footprint{} }

// Footprint implements Footprinter.
func (*Fail) Footprint() Footprint { return Footprint{} }

// Footprint implements Footprinter.
func (f *File) Footprint() Footprint { return Footprint{Files: given(f.From), Writes: given(f.Path)} }

// Footprint implements Footprinter. Later steps can write to the target through the link.
func (l *Link) Footprint() Footprint {
	if path.IsAbs(l.Target) {
		return Footprint{Writes: given(l.Path, l.Target)}
	}
	return Footprint{Writes: given(l.Path, path.Join(path.Dir(l.Path), l.Target))}
}

// Footprint implements Footprinter.
func (l *LinkEach) Footprint() Footprint {
	return Footprint{Files: given(l.From), Writes: given(l.Into, l.From)}
}

// Footprint implements Footprinter.
func (r *Replace) Footprint() Footprint {
	return Footprint{Files: given(r.Path), Writes: given(r.Path)}
}

// Footprint implements Footprinter.
func (c *Copy) Footprint() Footprint { return Footprint{Files: given(c.From), Writes: given(c.To)} }

// Footprint implements Footprinter.
func (u *Unpack) Footprint() Footprint { return Footprint{Files: given(u.From), Writes: given(u.To)} }

// Footprint implements Footprinter.
func (g *Git) Footprint() Footprint {
	f := Footprint{Programs: given("git"), Writes: given(g.Path)}
	if !path.IsAbs(strings.TrimPrefix(g.URL, "file://")) {
		f.Addresses = given(g.URL)
	}
	return f
}

// Footprint implements Footprinter.
func (g *GPG) Footprint() Footprint {
	return Footprint{Files: given(g.Import), Programs: given("gpg"), Writes: given(g.Home)}
}

// Footprint implements Footprinter.
func (r *Repository) Footprint() Footprint {
	f := r.Key.footprint()
	f.Programs = append(f.Programs, "apt-get")
	f.Writes = given("/etc/apt", "/var/lib/apt", "/var/cache/apt")
	f.UsesApt = r.Update != "own"
	for _, line := range r.sources() {
		address := line // Only a template is no source line by now.
		if part := sourceLine(line); part != nil {
			address = part[3]
		}
		if !strings.HasPrefix(address, "file:") && !strings.HasPrefix(address, "copy:") {
			f.Addresses = append(f.Addresses, address)
		}
	}
	return f
}

// Footprint implements Footprinter.
func (p *Packages) Footprint() Footprint {
	return Footprint{Programs: given("apt-get"), Anything: true, UsesApt: p.From == ""}
}

// Footprint implements Footprinter.
func (s *Service) Footprint() Footprint {
	f := Footprint{AnyFile: s.State != "" && s.State != "stopped"}
	if !s.IfPresent {
		f.Units = s.Names
	}
	return f
}

// Footprint implements Footprinter.
func (s *Salt) Footprint() Footprint {
	applies := len(s.States) > 0 || slices.Contains(s.Call, "state.highstate")
	return Footprint{Programs: given("salt-call"), Anything: true, UsesSalt: applies}
}

// Footprint implements Footprinter.
func (s *SaltReady) Footprint() Footprint {
	return Footprint{Programs: given("salt-call"), Units: given(s.Service), AnyFile: true, Anything: s.Call != ""}
}

// Footprint implements Footprinter.
func (*Pillar) Footprint() Footprint { return Footprint{Programs: given("salt-call"), AnyFile: true} }

// Footprint implements Footprinter. Whatever it waits for is at work in the meantime.
func (w *Wait) Footprint() Footprint {
	return Footprint{Anything: true, Addresses: given(w.URL, w.TCP), Probes: true}
}

// Footprint implements Footprinter.
func (k *KnownHosts) Footprint() Footprint {
	return Footprint{
		Programs: given("ssh-keyscan"), Writes: given(k.Path), Addresses: given("ssh://" + k.Host), Probes: true,
	}
}

// Footprint implements Footprinter.
func (m *MAAS) Footprint() Footprint { return Footprint{Files: given(m.Login), AnyFile: true} }

// Footprint implements Footprinter.
func (t *Template) Footprint() Footprint {
	return Footprint{Files: append(given(t.From), t.Context...), Writes: given(t.To)}
}

// Footprint implements Footprinter.
func (p *Patch) Footprint() Footprint {
	return Footprint{Writes: given(p.Path, cmp.Or(p.Original, p.Path+".orig"))}
}

// Footprint implements Footprinter, for CA and Certificate.
func (p *KeyPair) Footprint() Footprint { return Footprint{Writes: given(p.Cert, p.Key)} }

// Footprint implements Footprinter.
func (k *Kubeconfig) Footprint() Footprint { return Footprint{Writes: given(k.Path)} }

// Footprint implements Footprinter.
func (d *Daemon) Footprint() Footprint {
	f := d.Health.Footprint()
	if len(d.Command) > 0 {
		f.Programs = given(d.Command[0])
	}
	return f
}
