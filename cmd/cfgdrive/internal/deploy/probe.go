package deploy

import (
	_ "embed"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"cfgdrive/internal/firstboot/console"
)

//go:embed probe.sh
var probeScript string

// A sighting is what probeScript found on a node.
type sighting struct {
	instanceID     string
	isRoot         bool
	bySudo         bool
	driveID        string // as the boothook of this boot has it
	userDataSHA256 string
	agent          agentStatus

	ended  bool // cloud-init has, in this boot
	source string
	faults []string // cloud-init's, in any boot of this instance
}

// agentStatus is the output of `cfgdrive-agent status --json`. Importing its type would link the whole agent.
type agentStatus struct {
	Drive  string         `json:"drive"`
	State  console.State  `json:"state"`
	Step   string         `json:"step"`
	Detail string         `json:"detail"`
	Steps  []console.Line `json:"steps"`
}

// readSighting passes over other lines, such as those of a login script.
func readSighting(output []byte) (sighting, error) {
	var s sighting
	var result struct {
		V1 struct {
			Datasource string
			Errors     []string
		}
	}
	for line := range strings.Lines(string(output)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch name {
		case "cfgdrive-instance":
			s.instanceID = value
		case "cfgdrive-uid":
			s.isRoot = value == "0"
		case "cfgdrive-sudo-user":
			s.bySudo = value != ""
		case "cfgdrive-drive":
			s.driveID = value
		case "cfgdrive-user-data":
			s.userDataSHA256 = value
		case "cfgdrive-result":
			s.ended = json.Unmarshal([]byte(value), &result) == nil
		case "cfgdrive-agent":
			if json.Unmarshal([]byte(value), &s.agent) != nil { // It is not installed yet.
				s.agent = agentStatus{}
			}
		case "cfgdrive-fault":
			s.faults = append(s.faults, value)
		case "cfgdrive-end":
			s.source = result.V1.Datasource
			s.faults = append(s.faults, slices.DeleteFunc(result.V1.Errors, isLaunchers)...)
			return s, nil
		}
	}
	return sighting{}, errors.New("the login ran no shell, or was cut off")
}

// isLaunchers recognises an error that only says that the agent had stopped, or that a step had purged cloud-init.
func isLaunchers(fault string) bool {
	return strings.Contains(fault, "1 failures (zzzz-cfgdrive)") || strings.HasPrefix(fault, "sys.exit(")
}
