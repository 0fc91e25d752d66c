//go:build e2e

package templates

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"cfgdrive/internal/firstboot/facts"
	"cfgdrive/internal/python/pyyaml"
	"cfgdrive/test/testkit"
)

// factsReferee runs only those of Salt's and Ansible's collectors that read this machine's own files.
const factsReferee = `
import json, socket, sys
socket.getfqdn = socket.gethostname
import salt.grains.core as core
from ansible.module_utils.facts.system.distribution import DistributionFactCollector
from ansible.module_utils.facts.system.platform import PlatformFactCollector
core.__opts__ = {}
grains = core.os_data()
for more in core.ip4_interfaces, core.hwaddr_interfaces, core.get_machine_id:
    grains.update(more())
facts = {**DistributionFactCollector().collect(module=object()), **PlatformFactCollector().collect()}
json.dump({"grains": grains, "ansible_facts": facts}, sys.stdout)
`

func TestFactsAreThoseOfSaltAndAnsible(t *testing.T) {
	// A network namespace keeps the referees from looking anything up, and gives them known interfaces.
	const network = "ip link add v0 address 02:00:00:00:00:01 type veth peer name v1 address 02:00:00:00:00:02; ip address add 192.0.2.7/24 dev v0; "
	if os.Getenv("IN_NAMESPACE") == "" {
		testkit.Run(t, "", "unshare", "--net", "sh", "-ec",
			network+fmt.Sprintf(`IN_NAMESPACE=1 exec "$0" -test.run '^%s$'`, t.Name()), os.Args[0])
		return
	}
	theirs, err := pyyaml.ParseJSON("facts", []byte(testkit.Run(t, "", python(), "-c", factsReferee)))
	testkit.Must(t, err)
	interfaces, err := facts.Interfaces()
	testkit.Must(t, err)
	machine := facts.New(os.DirFS("/"), interfaces)
	ours := machine.Ansible().Set("grains", machine.Grains())
	for kind, names := range map[string]string{
		"grains": "os os_family osrelease osmajorrelease oscodename osarch cpuarch kernel kernelrelease nodename mem_total num_cpus " +
			"ip4_interfaces hwaddr_interfaces",
		"ansible_facts": "distribution distribution_version distribution_major_version distribution_release os_family system kernel " +
			"architecture machine hostname nodename",
	} {
		for name := range strings.FieldsSeq(names) {
			got := ours.Get(kind, name)
			want := theirs.Root.Get(kind, name)
			if got == nil || want == nil {
				t.Errorf("%s.%s is missing: here %t, there %t", kind, name, got == nil, want == nil)
			} else if !got.Equal(want) {
				t.Errorf("%s.%s is %s, want %s", kind, name, got.Repr(), want.Repr())
			}
		}
	}
}
