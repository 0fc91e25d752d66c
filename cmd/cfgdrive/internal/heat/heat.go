// Package heat turns a Heat (HOT) template into a spec with one drive for each server.
//
// A stack is evaluated on demand, as Heat would create it, with the cloud left
// out. Servers get addresses in the template's order, but one may need the
// address of a server that comes later, behind groups whose size is itself
// computed. So the stack is evaluated twice: once to count the servers, and once
// with their addresses known.
//
// What only a cloud could supply, such as a floating IP, evaluates to a
// placeholder. That is harmless until it reaches a drive, and there it is an error.
package heat

import (
	"maps"
	"slices"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/seed/output"
)

// Options are the template and all that the cloud would have supplied.
type Options struct {
	Template     string
	Parameters   []string // NAME=VALUE
	Environments []string // files; later ones win
	StackName    string   // by default the template's file name

	Subnet      string
	Gateway     string // by default the subnet's first address; or "none"
	Nameservers []string
	Interface   string // by default each drive gets a MAC to match

	Keys       []string // KEY_NAME=FILE, or FILE for every key_name
	Attributes []string // RESOURCE.ATTRIBUTE=VALUE, or RESOURCE=ID
}

// Result is a stack as drives.
type Result struct {
	Servers    []*Server `json:"servers"`
	NotCarried []Omitted `json:"not_carried_over"`

	options Options
	network *network
	inputs  output.Inputs
}

// Server is one drive.
type Server struct {
	Name     string `json:"name"`
	Resource string `json:"resource"` // its path through groups and nested stacks
	Hostname string `json:"hostname"`
	Address  string `json:"address"`
	MAC      string `json:"mac,omitempty"`

	UserData string `json:"-"`
	metadata *pyyaml.Node
	keyFiles []string
	key      string
}

// Omitted is a resource, or a property of a server, that means nothing without a cloud.
type Omitted struct {
	Resource string `json:"resource"`
	Type     string `json:"type"`
}

// Limits on a whole stack.
const (
	maxResources = 50_000
	maxNesting   = 10
	maxDepth     = 1000     // values that depend one on another
	maxValue     = 16 << 20 // bytes in one function's result
	maxWork      = 1 << 30  // and in all together
)

// An importer is what both passes share.
type importer struct {
	options     Options
	environment *environment
	network     *network
	keys        map[string][]string
	attributes  map[string]*pyyaml.Node
	types       map[string]resourceType
	files       map[string]string    // by path
	templates   map[string]*template // by path
}

// A pass is one evaluation of the stack.
type pass struct {
	*importer
	problems  diag.List
	secrets   map[string]bool
	configs   map[string]*resource // by id
	ports     map[string]*resource // by id
	keyPairs  map[string]*resource // by name
	unknowns  []string             // why each placeholder is one
	resources int
	work      int
	depth     int
}

// Import evaluates a template. It gives nil if it has added an error to problems.
// No problem quotes the value of a hidden parameter.
func Import(options Options, problems *diag.List) *Result {
	var found diag.List
	im := &importer{options: options, types: resourceTypes(), files: map[string]string{}, templates: map[string]*template{}}
	im.environment = readEnvironment(options, &found)
	im.network = newNetwork(options, &found)
	im.keys = readKeys(options.Keys, &found)
	im.attributes = readAssignments("--attr", options.Attributes, &found)
	top, err := im.templateAt(options.Template)
	found.Add(diag.Pos{File: options.Template}, err)
	if found.Failed() {
		*problems = append(*problems, found...)
		return nil
	}
	counting := im.newPass()
	im.network.assign(counting, counting.topStack(top).walk(), &found)
	final := im.newPass()
	result := final.result(final.topStack(top).walk())
	if !final.problems.Failed() && len(result.Servers) == 0 {
		final.problems.Errorf(diag.Pos{File: options.Template},
			"the stack has no OS::Nova::Server, so there is no drive to make")
	}
	found = slices.Concat(final.problems, found).Unique()
	for _, problem := range found {
		problem.Message, problem.Hint = final.redact(problem.Message), final.redact(problem.Hint)
	}
	*problems = append(*problems, found...)
	if found.Failed() {
		return nil
	}
	read := slices.Concat(slices.Collect(maps.Keys(im.files)), options.Environments)
	for _, files := range im.keys {
		read = append(read, files...)
	}
	for _, path := range read {
		result.inputs.Add(path, diag.Pos{File: path})
	}
	return result
}

func (im *importer) newPass() *pass {
	return &pass{
		importer: im, secrets: map[string]bool{}, configs: map[string]*resource{}, ports: map[string]*resource{},
		keyPairs: map[string]*resource{},
	}
}

func (p *pass) result(resources []*resource) *Result {
	result := &Result{Servers: []*Server{}, NotCarried: []Omitted{}, options: p.options, network: p.network}
	taken := map[string]bool{}
	for _, r := range resources {
		if r.kind == keyKind && r.property("public_key").Truth() {
			p.keyPairs[r.id().Text] = r
		} else if r.kind == keyKind { // Nova would have made the pair.
			result.NotCarried = append(result.NotCarried, Omitted{r.path, r.typeName})
		}
	}
	for _, r := range resources {
		switch r.kind {
		case serverKind:
			result.Servers = append(result.Servers, r.server(taken))
			for _, property := range []string{"personality", "admin_pass", "block_device_mapping", "block_device_mapping_v2"} {
				if r.property(property).Truth() {
					result.NotCarried = append(result.NotCarried, Omitted{r.path + "." + property, "property"})
				}
			}
		case cloudKind, portKind:
			result.NotCarried = append(result.NotCarried, Omitted{r.path, r.typeName})
			runners := []string{"AWS::EC2::Instance", "OS::Heat::ResourceChain", "OS::Heat::InstanceGroup"}
			if strings.Contains(r.typeName, "Deployment") || slices.Contains(runners, r.typeName) {
				p.problems.Warnf(r.pos, "%s is not carried over, so what %s would run is on no drive", r.typeName, r.name).
					Fix("put it in the user_data of an OS::Nova::Server")
			}
		default:
		}
	}
	return result
}
