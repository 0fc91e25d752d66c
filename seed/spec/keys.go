package spec

import (
	"strings"

	"cfgdrive/seed/image"
)

// Key is the name of a setting, in a spec and on the command line alike.
type Key string

// The keys.
const (
	Hostname   Key = "hostname"
	Name       Key = "name"
	InstanceID Key = "instance-id"
	Groups     Key = "groups"
	Layout     Key = "layout"

	Guest Key = "guest"
	Image Key = "image"
	Allow Key = "allow"

	UserData          Key = "user-data"
	MetaData          Key = "meta-data"
	VendorData        Key = "vendor-data"
	SSHKey            Key = "ssh-key"
	SSHKeys           Key = "ssh-keys"
	CloudUserName     Key = "cloud-user-name"
	CloudUserPass     Key = "cloud-user-pass"
	CloudUserPassFile Key = "cloud-user-pass-file"
	CloudUserPassEnv  Key = "cloud-user-pass-env"

	IP             Key = "ip"
	Netmask        Key = "netmask"
	Gateway        Key = "gateway"
	DNSNameservers Key = "dns-nameservers"
	MAC            Key = "mac"
	Interface      Key = "interface"
	MTU            Key = "mtu"
	NetworkConfig  Key = "network-config"
	NetworkData    Key = "network-data"
	SkipNetwork    Key = "skip-network"

	Plan    Key = "plan"
	EnvFile Key = "env-file"
	Env     Key = "env"
	EnvPath Key = "env-path"
	Arch    Key = "arch"
	Agent   Key = "agent"

	Model           Key = "model"
	Formulas        Key = "formulas"
	FormulaPackages Key = "formula-packages"
	FormulaKey      Key = "formula-key"
	ReclassConfig   Key = "reclass-config"
	NoModelCheck    Key = "no-model-check"
	MkPipelines     Key = "mk-pipelines"
	PipelineLibrary Key = "pipeline-library"
	GPGKey          Key = "gpg-key"
	Add             Key = "add"
	FollowLinks     Key = "follow-links"

	SealTo    Key = "seal-to"
	Output    Key = "output"
	Format    Key = "format"
	Boot      Key = "boot"
	KernelArg Key = "kernel-arg"

	Disk            Key = "disk"
	Wipe            Key = "wipe"
	InstallerKernel Key = "installer-kernel"

	Memory   Key = "memory"
	CPUs     Key = "cpus"
	DiskSize Key = "disk-size"

	Target         Key = "target"
	BMCUser        Key = "bmc-user"
	BMCPassFile    Key = "bmc-pass-file"
	BMCPassEnv     Key = "bmc-pass-env"
	BMCCA          Key = "bmc-ca"
	BMCFingerprint Key = "bmc-fingerprint"
)

// Shape is the kind of value that a key takes.
type Shape int

// A List may be written as its one item. Variables are a map in a spec and K=V on the command line.
const (
	Text Shape = iota
	Switch
	List
	Variables
)

// Definition describes a key. In Usage, the word in backquotes names the value.
type Definition struct {
	Key     Key
	Shape   Shape
	Usage   string
	Choices []string // the first is the default
}

// Section is a heading of the help text with its keys.
type Section struct {
	Title string
	Keys  []Definition
}

// Sections lists every key.
var Sections = []Section{
	{"Identity", []Definition{
		{Hostname, Text, "the node's `NAME`, with its domain", nil},
		{Name, Text, "its short `NAME` (default: the hostname up to the first dot)", nil},
		{InstanceID, Text, "cloud-init's instance `ID` (default: derived from the content)", nil},
		{Groups, List, "a `GROUP` that templates find this node in", nil},
		{Layout, Text, "the `LAYOUT` that cloud-init reads: config-2 or nocloud", []string{"config-2", "nocloud"}},
	}},
	{"Checks", []Definition{
		{Guest, Text, "judge the drive for this `SYSTEM`, such as ubuntu-24.04", nil},
		{Image, Text, "judge the drive for the qcow2 or raw disk at this `SOURCE`, which is also booted or installed", nil},
		{Allow, List, "pass over the findings of these `RULES`, comma-separated", nil},
	}},
	{"Cloud-init", []Definition{
		{UserData, List, "a user-data `FILE` of any kind; lists append and later scalars win", nil},
		{MetaData, Text, "a `FILE` of further meta-data", nil},
		{VendorData, Text, "a vendor-data `FILE`", nil},
		{SSHKey, List, "the `TEXT` of a public key", nil},
		{SSHKeys, List, "a `FILE` of public keys", nil},
		{CloudUserName, Text, "make this `USER`, with passwordless sudo and the SSH keys", nil},
		{CloudUserPass, Text, "that user's `PASSWORD`, or its crypt hash", nil},
		{CloudUserPassFile, Text, "read the password or hash from `FILE`", nil},
		{CloudUserPassEnv, Text, "read the password or hash from this environment `VARIABLE`", nil},
	}},
	{"Network", []Definition{
		{IP, List, "a static `ADDRESS`, such as 192.0.2.15/24, or dhcp", nil},
		{Netmask, Text, "its `MASK`, as 255.255.255.0 or 24, if the address has none", nil},
		{Gateway, List, "the default gateway's `ADDRESS`", nil},
		{DNSNameservers, List, "name servers' `ADDRESSES`, comma-separated", nil},
		{MAC, Text, "configure the NIC that has this `MAC`", nil},
		{Interface, Text, "configure the NIC that has this `NAME` (without a spec or a MAC: ens3)", nil},
		{MTU, Text, "the NIC's MTU in `BYTES`", nil},
		{NetworkConfig, Text, "a network-config `FILE`, version 1 or 2", nil},
		{NetworkData, Text, "an OpenStack network_data.json `FILE`", nil},
		{SkipNetwork, Switch, "put no network settings on the drive", nil},
	}},
	{"First boot", []Definition{
		{Plan, Text, "the `PLAN` that the agent runs: cfg01, mirror or a file", nil},
		{EnvFile, List, "a `FILE` of shell variables for the node; later ones win", nil},
		{Env, Variables, "set a variable on the node: `K=V`, or K alone to take it from this environment", nil},
		{EnvPath, Text, "the `PATH` of the env file on the node (default: the plan's)", nil},
		{Arch, Text, "the node's `ARCH`: amd64 or arm64", []string{"amd64", "arm64"}},
		{Agent, Text, "the agent `BINARY` (default: the one installed with cfgdrive)", nil},
	}},
	{"Content", []Definition{
		{Model, Text, "the reclass model's `SOURCE`: a folder or a remote address", nil},
		{Formulas, Text, "the `SOURCE` of the service classes, to check the model with; not packed", nil},
		{FormulaPackages, Text, "pack the formulas from this `SOURCE`: a folder of .debs, or apt::URL SUITE COMPONENT", nil},
		{FormulaKey, Text, "the `FILE` of the key that signs that apt repository", nil},
		{ReclassConfig, Text, "a reclass-config.yml `FILE` to check the model with", nil},
		{NoModelCheck, Switch, "do not render the model", nil},
		{MkPipelines, Text, "the mk-pipelines repository's `SOURCE`", nil},
		{PipelineLibrary, Text, "the pipeline-library repository's `SOURCE`", nil},
		{GPGKey, Text, "the `FILE` of the private key that decrypts the pillar", nil},
		{Add, List, "pack any further file or tree: `SOURCE:DEST`", nil},
		{FollowLinks, Switch, "pack what a link points to when it leaves its local tree", nil},
	}},
	{"Output", []Definition{
		{Output, Text, "the `FILE` to write, or the folder for several drives (default: HOSTNAME-config.iso)", nil},
		{Format, Text, "the `FORMAT`: " + oneOf(image.Names()), image.Names()},
		{SealTo, List, "encrypt what only the agent reads to this age or SSH public `KEY`, or to a file of them", nil},
		{Boot, Text, "add the drive to this bootable `ISO`", nil},
		{KernelArg, List, "add an `ARGUMENT` to the kernel command lines of that ISO, or of an installer", nil},
	}},
	{"Installer", []Definition{
		{Disk, Text, "the `RULE` that picks the disk: serial=, wwn=, model=, path=, size>= or only, joined by commas", nil},
		{Wipe, Switch, "let the installer overwrite a disk that holds data", nil},
		{InstallerKernel, Text, "run the installer on the kernel of this `SOURCE`: a disk image, a .deb or a folder (default: the image's)", nil},
	}},
	{"Virtual machine", []Definition{
		{Memory, Text, "the memory's `SIZE` (default: 2G)", nil},
		{CPUs, Text, "the `NUMBER` of CPUs (default: 2)", nil},
		{DiskSize, Text, "grow the disk to this `SIZE`", nil},
	}},
	{"Deployment", []Definition{
		{Target, Text, "where deploy puts the drive: a libvirt `URI`, or redfish://BMC", nil},
		{BMCUser, Text, "log in to the BMC as this `USER`", nil},
		{BMCPassFile, Text, "read that user's password from `FILE`", nil},
		{BMCPassEnv, Text, "read it from this environment `VARIABLE`", nil},
		{BMCCA, Text, "trust the BMC's certificate if the authority in this `FILE` signed it", nil},
		{BMCFingerprint, Text, "trust the BMC's certificate if it has this SHA-256 `FINGERPRINT`", nil},
	}},
}

// oneOf lists choices as "a, b or c".
func oneOf(choices []string) string {
	last := len(choices) - 1
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}

// rivals lists, for each thing that can be set in several ways, the groups of keys that set it.
// A layer that uses one group removes the keys of the others.
var rivals = [][][]Key{
	{{IP, Netmask, Gateway, DNSNameservers, MAC, Interface, MTU}, {NetworkConfig}, {NetworkData}, {SkipNetwork}},
	{{CloudUserPass}, {CloudUserPassFile}, {CloudUserPassEnv}},
	{{BMCPassFile}, {BMCPassEnv}},
	{{BMCCA}, {BMCFingerprint}},
}

// planBound keys hold what one plan needs, and must not stray onto a drive with another.
var planBound = []Key{GPGKey, Model, Formulas, FormulaPackages, FormulaKey, ReclassConfig, MkPipelines, PipelineLibrary}

// Define looks up a key.
func Define(key Key) (Definition, bool) {
	for _, section := range Sections {
		for _, definition := range section.Keys {
			if definition.Key == key {
				return definition, true
			}
		}
	}
	return Definition{}, false
}

func keyNames() (names []string) {
	for _, section := range Sections {
		for _, definition := range section.Keys {
			names = append(names, string(definition.Key))
		}
	}
	return names
}
