package libvirt

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"slices"

	"cfgdrive/cmd/cfgdrive/internal/deploy"
	"cfgdrive/internal/diag"
)

// A label is our entry in a domain's metadata.
type label struct {
	Format  int    `json:"format"`
	UUID    string `json:"uuid"` // the domain's, so that a clone is not taken for ours
	Pool    string `json:"pool"`
	Console bool   `json:"console"` // it is logged to a volume
	deploy.Record
}

func (l label) String() string {
	text, _ := json.Marshal(l) // It holds nothing that JSON cannot.
	return string(text)
}

// How the names of a machine's volumes end.
const (
	rootDisk   = ".qcow2"
	driveImage = "-drive.img"
	consoleLog = "-console.log"
	keyMedium  = "-keys.iso"
)

func (l label) volume(kind string) string {
	const longest = 63
	return volumePrefix + l.Hostname[:min(len(l.Hostname), longest)] + "-" + l.UUID[:8] + kind
}

// Recall is that of deploy.Machine.
func (m *machine) Recall(ctx context.Context) (deploy.Record, error) {
	names, err := m.host.list(ctx, "list", "--all", "--name")
	if err != nil || !slices.Contains(names, m.Name) {
		return deploy.Record{}, err
	}
	found, err := ask[domainXML](ctx, m.host, "dumpxml", "--inactive", "--domain", m.Name)
	if err != nil {
		return deploy.Record{}, err
	}
	var kept label
	err = json.Unmarshal([]byte(found.Metadata.Label), &kept)
	isCopied := err == nil && kept.Format == deploy.RecordFormat && (kept.UUID != found.UUID || kept.Hostname != m.Name)
	// virsh takes a name such as 101 for the number of another domain, if there is one.
	if found.Metadata.Label == "" || isCopied || found.Name != m.Name {
		return deploy.Record{}, diag.Errorf(diag.Pos{}, "the host has a domain called %s, which cfgdrive did not make", m.Name).
			Fix("rename or remove that domain, or give the drive another hostname")
	}
	if err == nil || kept.Format > deploy.RecordFormat {
		err = kept.Check(kept.Format)
	}
	if err != nil {
		return deploy.Record{}, diag.Errorf(diag.Pos{}, "cannot read cfgdrive's entry in the domain's metadata: %v", err)
	}
	m.label = kept
	running, err := m.isRunning(ctx)
	if running && kept.Stage == deploy.Begun { // Somebody has started it, so its disk may hold their work.
		kept.Stage = deploy.Released
	}
	return kept.Record, err
}

// Keep is that of deploy.Machine.
func (m *machine) Keep(ctx context.Context, record deploy.Record) error {
	m.label.Record = record
	entry, err := xml.Marshal(struct {
		XMLName xml.Name `xml:"node"`
		Label   string   `xml:",chardata"`
	}{Label: m.label.String()})
	if err != nil {
		return err
	}
	return m.order(ctx, "metadata", "--config", "--uri", namespace, "--key", "cfgdrive", "--set", string(entry))
}
