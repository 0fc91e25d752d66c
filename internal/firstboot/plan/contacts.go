package plan

import (
	"net/netip"
	"net/url"
	"strings"

	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/internal/secret"
)

// Contact is an address that first boot reaches out to.
type Contact struct {
	URL     string  `json:"url"`            // without credentials; ... stands for what only the node can render
	Host    string  `json:"host,omitempty"` // empty if it is not known
	From    string  `json:"from"`           // the step, variable or pillar key that names it
	Outcome Outcome `json:"outcome"`
	Probe   bool    `json:"-"` // the step only looks whether it answers, and through no proxy
}

// IsName reports whether the host has to be looked up.
func (c Contact) IsName() bool {
	_, err := netip.ParseAddr(c.Host)
	return c.Host != "" && err != nil
}

// contact records an address, unless it is on the node itself, and returns it fit to be shown.
func (f *forecaster) contact(address string, c Contact) []string {
	if holdsTemplate(address) {
		address = knownStart(address) + "..."
	}
	if !strings.Contains(address, "://") { // Before the @ may stand a password or a token.
		address = address[strings.LastIndex(address, "@")+1:]
	}
	c.URL = secret.PublicURL(address)
	c.Host = hostOf(c.URL)
	ip, _ := netip.ParseAddr(c.Host)
	if c.Host == "localhost" || ip.IsLoopback() {
		return nil
	}
	f.result.Contacts = append(f.result.Contacts, c)
	return []string{c.URL}
}

// knownStart is the URL before a text's first template, if that holds all of the host.
func knownStart(text string) string {
	start, _, _ := strings.Cut(text, "{")
	for _, address := range secret.FindURLs(start) {
		if parsed, ok := secret.ParseURL(address); ok && parsed.Path != "" {
			return address
		}
	}
	return ""
}

// hostOf reads a URL, HOST:PORT or git's HOST:PATH.
func hostOf(address string) string {
	if !strings.Contains(address, "://") {
		if place, err := netip.ParseAddrPort(address); err == nil {
			return place.Addr().String()
		}
		host, _, _ := strings.Cut(address, ":")
		address = "//" + host
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "..." {
		return ""
	}
	return parsed.Hostname()
}

// listContacts records and returns the addresses of a step.
func (f *forecaster) listContacts(r Rehearsal) (urls []string) {
	footprint := action.FootprintOf(r.Work)
	outcome := OnTheNode
	if r.Certain {
		outcome = Run
	}
	for _, address := range footprint.Addresses {
		urls = append(urls, f.contact(address, Contact{From: "step " + r.Name, Outcome: outcome, Probe: footprint.Probes})...)
	}
	f.result.UsesApt = f.result.UsesApt || footprint.UsesApt
	if footprint.UsesSalt && !f.listedPillar {
		f.listedPillar = true
		f.result.MissesPillar = f.known.Pillar == nil || f.known.Partial
		f.listPillarContacts(outcome)
	}
	return urls
}

// listPillarContacts knows where the linux, salt and reclass formulas keep their repositories, keys and git sources.
func (f *forecaster) listPillarContacts(outcome Outcome) {
	add := func(key string, address string) {
		if address != "" && !strings.HasPrefix(address, "/") && !strings.HasPrefix(address, "file:") &&
			!strings.HasPrefix(address, "salt:") {
			f.contact(address, Contact{From: "pillar " + key, Outcome: outcome})
		}
	}
	for _, repo := range f.pillarMaps("linux:system:repo:*") {
		if enabled, given := pyyaml.ParseBool(textOf(repo.node, "enabled")); given && !enabled {
			continue
		}
		for _, address := range secret.FindURLs(textOf(repo.node, "source")) {
			add(repo.key+":source", address)
		}
		add(repo.key+":key_url", textOf(repo.node, "key_url"))
		add(repo.key+":key_server", textOf(repo.node, "key_server"))
		if textOf(repo.node, "ppa") != "" {
			add(repo.key+":ppa", "https://launchpad.net")
			add(repo.key+":ppa", "http://ppa.launchpad.net")
		}
	}
	for _, pattern := range []string{
		"reclass:storage:data_source", "salt:master:pillar:source",
		"salt:master:environment:*", "salt:master:environment:*:formula:*",
	} {
		for _, source := range f.pillarMaps(pattern) {
			if textOf(source.node, "engine") == "git" || textOf(source.node, "source") == "git" {
				add(source.key+":address", textOf(source.node, "address"))
			}
		}
	}
}

func textOf(node *pyyaml.Node, key string) string {
	if value := node.Get(key); !value.IsNull() {
		return value.Text
	}
	return ""
}

type pillarMap struct {
	key  string
	node *pyyaml.Node
}

// pillarMaps finds the maps at a key in which * stands for any name.
func (f *forecaster) pillarMaps(pattern string) []pillarMap {
	if f.known.Pillar == nil {
		return nil
	}
	found := []pillarMap{{node: f.known.Pillar}}
	for name := range strings.SplitSeq(pattern, ":") {
		var below []pillarMap
		for _, parent := range found {
			for _, pair := range parent.node.Pairs {
				if pair.Value.Kind == pyyaml.Map && (name == "*" || name == pair.Key.Text) {
					below = append(below, pillarMap{strings.TrimPrefix(parent.key+":"+pair.Key.Text, ":"), pair.Value})
				}
			}
		}
		found = below
	}
	return found
}

// listProxies adds the proxies, through which the other addresses are reached.
func (f *forecaster) listProxies() {
	for _, name := range proxyVariables {
		address := textOf(f.scope.Vars, name)
		if given, _ := f.known.Env.Lookup(name); given.Value != "" {
			address = given.Value
		}
		if address == "" {
			continue
		}
		f.result.HasProxy = true
		if len(f.result.Contacts) > 0 || f.result.UsesApt {
			f.contact(address, Contact{From: "variable " + name, Outcome: Run})
		}
	}
}
