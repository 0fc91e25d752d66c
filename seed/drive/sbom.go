package drive

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/manifest"
)

// SBOM is a bill of materials in CycloneDX 1.6. It has no time, so one drive always gives the same bytes.
type SBOM struct {
	Format      string `json:"bomFormat"`
	SpecVersion string `json:"specVersion"`
	Version     int    `json:"version"`
	Metadata    struct {
		Tools struct {
			Components []component `json:"components"`
		} `json:"tools"`
		Component component `json:"component"`
	} `json:"metadata"`
	Components []component `json:"components"`
}

type component struct {
	Type       string      `json:"type"`
	Name       string      `json:"name"`
	Version    string      `json:"version,omitempty"`
	PURL       string      `json:"purl,omitempty"`
	Hashes     []digest    `json:"hashes,omitempty"`
	References []reference `json:"externalReferences,omitempty"`
	Properties []property  `json:"properties,omitempty"`
}

type digest struct {
	Algorithm string `json:"alg"`
	Content   string `json:"content"`
}

type reference struct {
	Type string `json:"type"`
	URL  string `json:"url"`
}

type property struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// SBOM lists the sources, packages and agent of one of our drives.
func (d *Drive) SBOM() (*SBOM, error) {
	if d.Manifest == nil {
		return nil, diag.Errorf(d.pos(), "the drive has no manifest, so where its files came from is not known").
			Fix("--sbom takes a drive that cfgdrive has built")
	}
	if note := d.SealedNote(); note != "" {
		return nil, diag.Errorf(d.pos(), "%s", note)
	}
	var problems diag.List
	hashes := d.checkListing(&problems)
	if problems.Failed() {
		return nil, problems
	}
	bom := &SBOM{Format: "CycloneDX", SpecVersion: "1.6", Version: 1, Components: []component{}}
	bom.Metadata.Tools.Components = []component{{Type: "application", Name: "cfgdrive", Version: d.Manifest.Builder}}
	bom.Metadata.Component = component{Type: "data", Name: "config drive", Version: d.Manifest.ID}
	for _, source := range d.Manifest.Sources {
		bom.add(source.Path, sourceComponents(source))
	}
	if i, found := d.volume.Index(manifest.AgentPath); found {
		agent, err := d.agentComponents(hashes[i])
		if err != nil {
			return nil, d.failure(err)
		}
		bom.add(manifest.AgentPath, agent)
	}
	return bom, nil
}

// add keeps the list flat, since not every scanner looks into nested components.
func (s *SBOM) add(at string, components []component) {
	for _, c := range components {
		c.Properties = append(c.Properties, property{"cfgdrive:path", at})
		s.Components = append(s.Components, c)
	}
}

func sourceComponents(source manifest.Source) []component {
	whole := component{Type: "data", Name: source.Path, Version: source.Commit, Hashes: sha256Of(source.SHA256)}
	if source.Address != "" {
		whole.Properties = []property{{"cfgdrive:address", source.Address}}
	}
	address := source.Address
	if _, rest, forced := strings.Cut(address, "::"); forced && !strings.Contains(address, "[") {
		address = rest
	}
	if parsed, err := url.Parse(address); err == nil && parsed.Host != "" && !strings.Contains(address, " ") {
		kind := "distribution"
		if source.Commit != "" || len(source.Refs) > 0 {
			kind = "vcs"
		}
		parsed.RawQuery = parsed.Query().Encode()
		whole.References = []reference{{kind, parsed.String()}}
	}
	for _, ref := range slices.Sorted(maps.Keys(source.Refs)) {
		whole.Properties = append(whole.Properties, property{"cfgdrive:ref:" + ref, source.Refs[ref]})
	}
	components := []component{whole}
	for _, at := range slices.Sorted(maps.Keys(source.Submodules)) {
		components = append(components, component{Type: "data", Name: source.Path + "/" + at, Version: source.Submodules[at]})
	}
	for _, p := range source.Packages {
		components = append(components, component{
			Type: "library", Name: p.Name, Version: p.Version, Hashes: sha256Of(p.SHA256),
			// The built-in plans install on Ubuntu, and a Debian package's URL must name a vendor.
			PURL: packageURL("deb", "ubuntu/"+p.Name, p.Version) + "?arch=" + url.QueryEscape(p.Architecture),
		})
	}
	return components
}

func (d *Drive) agentComponents(hash string) ([]component, error) {
	binary, err := d.ReadFile(manifest.AgentPath)
	if err != nil {
		return nil, err
	}
	if !matches(sha256.Sum256(binary), hash) {
		return nil, d.changed(manifest.AgentPath)
	}
	info, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return nil, fmt.Errorf("the modules of %s cannot be listed: %w", manifest.AgentPath, err)
	}
	module := func(path, version string) component {
		return component{Type: "library", Name: path, Version: version, PURL: packageURL("golang", path, version)}
	}
	components := []component{
		{Type: "application", Name: "cfgdrive-agent", Hashes: sha256Of(hash)},
		module("stdlib", strings.TrimPrefix(info.GoVersion, "go")),
	}
	for _, dependency := range info.Deps {
		used := cmp.Or(dependency.Replace, dependency)
		components = append(components, module(used.Path, used.Version))
	}
	return components, nil
}

func sha256Of(sum string) []digest {
	if sum == "" {
		return nil
	}
	return []digest{{"SHA-256", sum}}
}

func packageURL(kind, name, version string) string {
	escape := strings.NewReplacer("+", "%2B", " ", "%20", "@", "%40").Replace
	return "pkg:" + kind + "/" + escape(name) + "@" + escape(version)
}
