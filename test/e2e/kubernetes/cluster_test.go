//go:build e2e && full

// Package kubernetes boots the kubernetes example with real etcd, Kubernetes and containerd, by one `cfgdrive run --wait`.
package kubernetes

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// example runs init, and supplies the programs as a user would.
func example(t *testing.T) (dir string) {
	dir = t.TempDir()
	testkit.Run(t, testkit.Root(), "env", "WITH_KUBERNETES=1", "scripts/e2e-deps", "kubernetes")
	testkit.Cfgdrive(t, dir, "init", "kubernetes")
	testkit.Run(t, dir, "cp", "-rT", testkit.Cache("kubernetes-1.34"), "bin")
	return dir
}

// node is one guest: its drive, what to run in it, the steps that must have passed, and what else to assert.
type node struct {
	hostname, check string
	steps           []string
	assert          func(*testing.T, guest.Result)
}

const everyNode = `
kubectl() { /usr/local/bin/kubectl --kubeconfig /etc/kubernetes/admin.conf --cache-dir /root/cache "$@"; }
status() { curl -sk -o /dev/null -w '%{http_code}' --max-time 120 "$@"; }
mkdir -pm700 /var/lib/etcd /var/lib/kubelet
fact readable find /etc/kubernetes /var/lib/etcd /var/lib/kubelet /var/lib/cfgdrive -ignore_readdir_race ! -type l \( -perm -o=r -print -o ! -perm -o=x -prune \) 2>/dev/null
fact open-files find /etc/kubernetes -type f -perm /go=rwx ! -path '*/cache/*'
fact ports sh -c "ss -Hltnp | grep -v -e sshd -e containerd | awk '{ print \$4 }' | sed 's/.*://' | sort -n | xargs"
fact log cat /var/log/cfgdrive-agent.log
`

// lastStep keeps each guest from its verdict until the test has looked at all of them.
const lastStep = "  - {name: a visit, wait: {command: [test, -e, /home/ops/visited]}, timeout: 60m}\n"

// bootUntilVisit starts run, and gives each guest's ssh command once all have come to lastStep.
func bootUntilVisit(t *testing.T, dir string, names []string) (ssh map[string]string, wait func()) {
	run := exec.CommandContext(t.Context(), filepath.Join(testkit.Bin(t), "cfgdrive"), "run", "drive.yaml", "--wait",
		"--drives", strings.Join(names, ","), "--image", filepath.Join(guest.Dir(t, ""), "disk.raw"),
		"--network", "isolated", "--cpus", "1", "--timeout", "60m", "--json", "--junit", "report.xml")
	run.Dir = dir
	var progress strings.Builder
	run.Stderr = &progress
	output, err := run.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, run.Start())
	events := json.NewDecoder(output)
	wait = func() {
		_, _ = io.Copy(io.Discard, output) // Wait reports what matters.
		if err := run.Wait(); err != nil {
			t.Fatalf("%v\n%s", err, &progress)
		}
	}
	ssh = map[string]string{}
	for waiting := 0; waiting < len(names); {
		var event struct {
			Drive string
			Guest struct{ SSH string }
			Line  struct{ Name, State string }
		}
		if err := events.Decode(&event); err != nil {
			wait()
			t.Fatal(err)
		}
		ssh[event.Drive] += event.Guest.SSH
		if event.Line.Name == "a visit" && event.Line.State == "running" {
			waiting++
		}
	}
	return ssh, wait
}

func bootPair(t *testing.T, dir string, nodes [2]node) {
	testkit.WriteFiles(t, dir, map[string]string{"plan.yaml": testkit.ReadFile(t, dir, "plan.yaml") + lastStep})
	_, token, _ := strings.Cut(strings.TrimSpace(testkit.ReadFile(t, dir, "secrets/join.env")), ".")
	defer guest.Slot(t)()
	ssh, wait := bootUntilVisit(t, dir, []string{nodes[0].hostname, nodes[1].hostname})
	for _, n := range nodes {
		script := testkit.ReadFile(t, testkit.Root(), "test/guest/check.sh") + everyNode + n.check
		testkit.WriteFiles(t, dir, map[string]string{"check": script})
		got := guest.Result{Output: testkit.Run(t, dir, "sh", "-c", ssh[n.hostname]+" -F none sudo bash <check")}
		got.Want(t, "readable", "")
		got.Want(t, "open-files", "")
		if strings.Contains(testkit.ReadFile(t, dir, n.hostname+"-console.log")+got.Output, token) {
			t.Error("the join token is on the console or in the log")
		}
		n.assert(t, got)
	}
	for _, n := range nodes {
		testkit.Run(t, dir, "sh", "-c", ssh[n.hostname]+" -F none touch visited || true") // The guest may stop at once.
	}
	wait()
	for i, passed := range passedChecks(t, testkit.ReadFile(t, dir, "report.xml")) {
		if !slices.Equal(passed, nodes[i].steps) {
			t.Errorf("the report shows %q as passed, want %q", passed, nodes[i].steps)
		}
	}
}

func passedChecks(t *testing.T, text string) (passed [2][]string) {
	t.Helper()
	var report struct {
		Suites []struct {
			Cases []struct {
				Name    string    `xml:"name,attr"`
				Failure *struct{} `xml:"failure"`
				Skipped *struct{} `xml:"skipped"`
			} `xml:"testcase"`
		} `xml:"testsuite"`
	}
	testkit.Must(t, xml.Unmarshal([]byte(text), &report))
	for i, suite := range report.Suites {
		for _, test := range suite.Cases {
			if cmp.Or(test.Failure, test.Skipped) == nil && slices.Contains(healthChecks, test.Name) {
				passed[i] = append(passed[i], test.Name)
			}
		}
	}
	return passed
}

const (
	etcd       = "etcd is healthy"
	apiServer  = "api server is ready"
	manager    = "controller manager holds its lease"
	scheduler  = "scheduler holds its lease"
	containerd = "containerd answers"
	kubelet    = "kubelet is registered"
)

var healthChecks = []string{etcd, apiServer, manager, scheduler, containerd, kubelet}

func TestTheExampleAsInitWritesIt(t *testing.T) {
	bootPair(t, example(t), [2]node{{
		hostname: "control1.k8s.example",
		steps:    []string{etcd, apiServer, manager, scheduler},
		check: `
fact readyz kubectl get --raw /readyz
fact leases kubectl -n kube-system get leases kube-controller-manager kube-scheduler -o 'jsonpath={..holderIdentity}'
fact anonymous status https://192.0.2.10:6443/readyz
fact etcd-with-cluster-certificate status --cert /etc/kubernetes/pki/admin.crt --key /etc/kubernetes/pki/admin.key https://192.0.2.10:2379/health
fact nodes kubectl get nodes -o 'jsonpath={..metadata.name} {..status.addresses[0].address} {..containerRuntimeVersion}'`,
		assert: func(t *testing.T, got guest.Result) {
			got.Want(t, "readyz", "ok")
			if leases := got.Fact(t, "leases"); strings.Count(leases, "control1") != 2 {
				t.Errorf("the leases are held by %s", leases)
			}
			got.Want(t, "anonymous", "401")
			got.Want(t, "etcd-with-cluster-certificate", "000")
			got.Want(t, "ports", "2379 2380 6443")
			got.WantIn(t, "nodes", "worker1.k8s.example 192.0.2.21 containerd://")
		},
	}, {
		hostname: "worker1.k8s.example",
		steps:    []string{containerd, kubelet},
		check: `
fact anonymous status https://192.0.2.21:10250/pods
fact keys ls /etc/kubernetes/pki
fact arguments sh -c 'xargs -0 </proc/$(pidof kubelet)/cmdline'`,
		assert: func(t *testing.T, got guest.Result) {
			got.Want(t, "anonymous", "401")
			got.Want(t, "ports", "10250")
			got.Want(t, "keys", "cluster-ca.crt")
			got.WantIn(t, "arguments", "kubelet.conf --hostname-override=worker1.k8s.example --node-ip=192.0.2.21 --v=0")
		},
	}})
}

func TestRolesSpreadOverTwoMachines(t *testing.T) {
	dir := example(t)
	shared, _, _ := strings.Cut(testkit.ReadFile(t, dir, "drive.yaml"), "\ndrives:")
	testkit.WriteFiles(t, dir, map[string]string{"drive.yaml": shared + `
add: [files:files, bin:bin, secrets:secrets]
drives:
  - {hostname: a, ip: 192.0.2.10/24, groups: [etcd, controller-manager, scheduler]}
  - {hostname: b, ip: 192.0.2.11/24, groups: [apiserver, workers]}
`})
	bootPair(t, dir, [2]node{{
		hostname: "a",
		steps:    []string{etcd, manager, scheduler},
		assert:   func(t *testing.T, got guest.Result) { got.Want(t, "ports", "2379 2380") },
	}, {
		hostname: "b",
		steps:    []string{apiServer, containerd, kubelet},
		check:    "fact labels kubectl get node b --show-labels",
		assert: func(t *testing.T, got guest.Result) {
			got.Want(t, "ports", "6443 10250")
			got.WantIn(t, "labels", "group/apiserver=true")
		},
	}})
}
