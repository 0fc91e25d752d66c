//go:build e2e

package deploy_test

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"cfgdrive/test/fake"
	"cfgdrive/test/testkit"
)

const (
	bmcPassword = "s3cret's s3cret"
	fakeSystem  = "/redfish/v1/Systems/11111111-2222-3333-4444-00000000000" // and a digit
)

// startSushy runs sushy-tools with the settings in dir/sushy.conf, and returns when it answers.
func startSushy(t *testing.T, dir string, command func(argv ...string) *exec.Cmd, answers func() bool) {
	t.Helper()
	log, err := os.Create(filepath.Join(dir, "sushy.log"))
	testkit.Must(t, err)
	defer log.Close()
	sushy := command(testkit.Cache("sushy-tools-2.2.0", "bin", "sushy-emulator"), "--config", filepath.Join(dir, "sushy.conf"))
	sushy.Stdout = log
	sushy.Stderr = log
	sushy.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	testkit.Must(t, sushy.Start())
	t.Cleanup(func() {
		_ = sushy.Process.Kill()
		_ = sushy.Wait()
		if t.Failed() {
			t.Log("sushy-tools:\n" + testkit.ReadFile(t, log.Name()))
		}
	})
	for end := time.Now().Add(5 * time.Minute); !answers(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("sushy-tools does not answer")
		}
	}
}

// A fakeRack is sushy-tools' fake driver behind TLS and a login. Its servers 1 to 3 have the MACs 52:54:00:00:00:0N.
type fakeRack struct {
	t       *testing.T
	dir     string
	address string
}

func startFakeRack(t *testing.T) *fakeRack {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	testkit.Must(t, free.Close())
	r := &fakeRack{t: t, dir: t.TempDir(), address: free.Addr().String()}
	hash, err := bcrypt.GenerateFromPassword([]byte(bmcPassword), bcrypt.MinCost)
	testkit.Must(t, err)
	testkit.WriteFiles(t, r.dir, map[string]string{"users": "admin:" + string(hash) + "\n", "sushy.conf": fmt.Sprintf(`
SUSHY_EMULATOR_LISTEN_IP = '127.0.0.1'
SUSHY_EMULATOR_LISTEN_PORT = %d
SUSHY_EMULATOR_SSL_CERT, SUSHY_EMULATOR_SSL_KEY = 'bmc.crt', 'bmc.key'
SUSHY_EMULATOR_AUTH_FILE = 'users'
SUSHY_EMULATOR_STATE_DIR = 'sushy-state'
SUSHY_EMULATOR_FAKE_DRIVER = True
SUSHY_EMULATOR_FAKE_SYSTEMS = [
    {'uuid': f'%s{n}', 'name': f'server{n}', 'power_state': 'Off', 'nics': [{'mac': f'52:54:00:00:00:0{n}'}]}
    for n in (1, 2, 3)]
`, free.Addr().(*net.TCPAddr).Port, filepath.Base(fakeSystem))})
	testkit.Run(t, r.dir, strings.Fields(`openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=bmc
		-addext subjectAltName=IP:127.0.0.1 -keyout bmc.key -out bmc.crt`)...)
	startSushy(t, r.dir, r.command, func() bool { return r.get("/redfish/v1/", &fakeServer{}) == nil })
	return r
}

func (r *fakeRack) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = r.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.dir, "TMPDIR=" + r.dir}
	return cmd
}

// fakeServer has fields of a system, and of its virtual CD.
type fakeServer struct {
	PowerState, Image, ImageName string
	Boot                         struct{ BootSourceOverrideTarget string }
}

func (r *fakeRack) get(path string, into *fakeServer) error {
	request, err := http.NewRequest(http.MethodGet, "https://"+r.address+path, nil)
	testkit.Must(r.t, err)
	request.SetBasicAuth("admin", bmcPassword)
	transport := http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.NewDecoder(response.Body).Decode(into)
}

// expect checks each server's power, boot source and medium.
func (r *fakeRack) expect(want ...string) {
	r.t.Helper()
	for i := range want {
		var seen fakeServer
		system := fmt.Sprint(fakeSystem, i+1)
		testkit.Must(r.t, r.get(system, &seen))
		testkit.Must(r.t, r.get(system+"/VirtualMedia/Cd", &seen))
		got := strings.TrimSpace(seen.PowerState + " " + seen.Boot.BootSourceOverrideTarget + " " + seen.ImageName)
		if got != want[i] {
			r.t.Errorf("server %d is %q, want %q", i+1, got, want[i])
		}
		if seen.ImageName != "" && !strings.HasPrefix(seen.Image, "https://") {
			r.t.Errorf("server %d has its medium from %q", i+1, seen.Image)
		}
	}
}

// deploy checks the exit status and that the output has each pattern, and gives the output.
func (r *fakeRack) deploy(flags string, status int, patterns ...string) string {
	r.t.Helper()
	argv := []string{filepath.Join(testkit.Bin(r.t), "cfgdrive"), "deploy", "site.yaml"}
	cmd := r.command(append(argv, strings.Fields(flags)...)...)
	out, _ := cmd.CombinedOutput()
	r.t.Logf("deploy %s\n%s", flags, out)
	if cmd.ProcessState.ExitCode() != status || strings.Contains(string(out), bmcPassword) {
		r.t.Fatalf("it ended with %s, or showed the password", cmd.ProcessState)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(out) {
			r.t.Fatalf("it does not show %q", pattern)
		}
	}
	return string(out)
}

func TestRedfishToSushy(t *testing.T) {
	t.Parallel()
	r := startFakeRack(t)
	var installer []string
	for flags := fake.InstallerFlags(t, r.dir); len(flags) > 0; flags = flags[2:] {
		installer = append(installer, strings.TrimPrefix(flags[0], "--")+": "+flags[1])
	}
	site := fmt.Sprintf(`
bmc-user: admin
bmc-pass-file: site/bmc.pass
add: [site]
drives:
  - {hostname: attached, ip: 192.0.2.1/24, mac: "52:54:00:00:00:01", target: "%[1]s1"}
  - {hostname: installed, ip: 192.0.2.2/24, mac: "52:54:00:00:00:02", target: "%[1]s2", disk: only, wipe: true, %[2]s}
  - {hostname: swapped, ip: 192.0.2.4/24, mac: "52:54:00:00:00:04", target: "%[1]s3"}
`, "redfish://"+r.address+fakeSystem, strings.Join(installer, ", "))
	testkit.WriteFiles(t, r.dir, map[string]string{"site.yaml": site, "site/bmc.pass": bmcPassword, "site/notes": "packed"})

	const shown = `bmc-fingerprint: (\w{64})`
	pin := regexp.MustCompile(shown).FindStringSubmatch(r.deploy("--dry-run", 1, shown))[1]
	r.deploy("--dry-run --bmc-fingerprint "+pin, 1, "would boot from the virtual CD once", "swapped: .* another server")
	r.expect("Off Hdd", "Off Hdd", "Off Hdd")

	r.deploy("--bmc-ca bmc.crt", 1, "attached: the medium stays in", "1 of 3 nodes failed: swapped")
	r.expect("On Hdd cfgdrive-attached.iso", "On Cd cfgdrive-installed.iso", "Off Hdd")
	for _, name := range []string{"attached", "installed"} {
		fetched, _ := filepath.Glob(filepath.Join(r.dir, "tmp*", "cfgdrive-"+name+".iso"))
		if len(fetched) != 1 {
			t.Fatalf("for %s, the BMC has fetched %v", name, fetched)
		}
		testkit.Cfgdrive(t, r.dir, "verify", fetched[0])
		if content := testkit.ReadFile(t, fetched[0]); strings.Contains(content, bmcPassword) || !strings.Contains(content, "site/notes") {
			t.Errorf("%s holds the BMC's password, or not the folder", name)
		}
	}

	const two = "--bmc-ca bmc.crt --drives attached --drives installed "
	r.deploy(two+"--eject", 0, "installed: eject")
	r.expect("On Hdd", "On Hdd", "Off Hdd")
	r.deploy(two+"--restart", 0, "installed: unchanged")
	state := testkit.Run(t, r.dir, "sh", "-c", "cat .local/state/cfgdrive/deploy/*")
	if !strings.Contains(state, "installed") || strings.Contains(state, bmcPassword) {
		t.Errorf("the state is %s", state)
	}
}
