//go:build e2e && full

package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

// world is all that the guests can reach: a network namespace with a web server and a name server, which leads nowhere.
const world = `
ip link set lo up
ip address add 203.0.113.9/32 dev lo
mount --bind resolv.conf /etc/resolv.conf
exec python3 world.py "$@"`

// worldServers ends with its command, and passes an interrupt on to it.
const worldServers = `
import http.server, signal, socket, subprocess, sys, threading
class Web(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"asked at " + self.connection.getsockname()[0].encode())
    def log_message(*_): pass
def names(udp):
    while True:
        query, client = udp.recvfrom(512)
        question = query[12:query.index(0, 12) + 5]
        record = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + bytes([203, 0, 113, 9]) if question[-3] == 1 else b""
        udp.sendto(query[:2] + b"\x81\x80\0\1\0" + bytes([bool(record)]) + bytes(4) + question + record, client)
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("127.0.0.1", 53))
threading.Thread(target=names, args=[udp], daemon=True).start()
threading.Thread(target=http.server.HTTPServer(("", 80), Web).serve_forever, daemon=True).start()
command = subprocess.Popen(sys.argv[1:])
signal.signal(signal.SIGINT, lambda *_: command.send_signal(signal.SIGINT))
sys.exit(command.wait())
`

const labSpec = `
plan: plan.yaml
cloud-user-name: ops
ssh-keys: ops.pub
seal-to: ops.pub
interface: ens3
drives:
  - {hostname: a, ip: 192.0.2.10/24, gateway: 192.0.2.1, dns-nameservers: 192.0.2.1}
  - {hostname: b, ip: 198.51.100.5/24, gateway: 198.51.100.1}
`

const labPlan = `
steps:
  - when: inventory_hostname == 'b'
    name: a server
    daemon:
      name: web
      command: [/usr/bin/python3, -m, http.server, --directory, /etc, "80"]
      health: {http: "http://127.0.0.1/hostname"}
  - when: inventory_hostname == 'a'
    name: a client
    steps:
      - {name: name server, run: {shell: "rm -f /etc/resolv.conf; echo nameserver 192.0.2.1 >/etc/resolv.conf"}}
      - {name: the outside by name, wait: {http: "http://web.example/", contains: at 203.0.113.9}, timeout: 3m}
      - {name: the host at the gateway, wait: {http: "http://192.0.2.1/", contains: at 127.0.0.1}, timeout: 3m}
      - {name: the other guest, wait: {http: "http://198.51.100.5/hostname", contains: b}, timeout: 15m}
      - {name: the broken one, run: [test, -e, /mended]}
`

func TestALabFromFirstBootToAChangedPlan(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.Run(t, dir, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "ops")
	testkit.WriteFiles(t, dir, map[string]string{
		"drive.yaml": labSpec, "plan.yaml": labPlan, "world.py": worldServers, "resolv.conf": "nameserver 127.0.0.1\n",
	})
	addSteps := func(steps string) { testkit.WriteFiles(t, dir, map[string]string{"plan.yaml": labPlan + steps}) }
	cfgdrive := append([]string{filepath.Join(testkit.Bin(t), "cfgdrive")},
		runArgs(t, "", "drive.yaml", "--identity", "ops", "--keep-disk", "kept/", "--forward", "b=8080:80", "--network", "user")...)
	inNewWorld := slices.Concat([]string{"unshare", "--net", "--mount", "sh", "-ec", world, "sh"}, cfgdrive)
	defer guest.Slot(t)()

	run := startProgram(t, dir, nil, append(inNewWorld, "--timeout", "60m")...)
	ssh, _, _ := strings.Cut(run.await(" # a"), " #")
	inside := []string{"nsenter", "--net", "--target", fmt.Sprint(run.Process.Pid), "env", "TMPDIR=" + run.scratch}
	onA := func(script string) string {
		return testkit.Run(t, dir, slices.Concat(inside, strings.Fields(ssh), []string{script})...)
	}
	testkit.Contains(t, run.await("a: first boot"), `failed at step "the broken one"`)
	const fetch = "import urllib.request as u; print(u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8080/hostname').read())"
	testkit.Contains(t, testkit.Run(t, dir, append(inside, "python3", "-c", fetch)...), `b'b\n'`)
	firstBoot := onA("sudo touch /mended; sudo cfgdrive-agent run >/dev/null 2>&1; cat /proc/sys/kernel/random/boot_id")
	testkit.Contains(t, run.await("a: first boot"), "done")

	again := slices.Concat(inside, cfgdrive, []string{"--again", "--drive", "a"})
	addSteps("  - {name: a mistake, run: [ls, /no/such/file]}\n")
	startProgram(t, dir, nil, again...).finish(1, "the other guest ... ok", `failed at step "a mistake"`)
	addSteps("  - {name: put right, file: {path: /second, content: second}}\n")
	startProgram(t, dir, nil, again...).finish(0, "put right ... ok", "first boot done")
	testkit.Contains(t, onA("cat /proc/sys/kernel/random/boot_id; sudo cat /second"), firstBoot, "second")
	testkit.Must(t, run.Process.Signal(os.Interrupt))
	run.finish(0, "b: first boot done")

	testkit.WriteFiles(t, dir, map[string]string{"plan.yaml": "steps: [{name: the disk was kept, run: [ls, /second]}]"})
	kept := slices.DeleteFunc(inNewWorld, func(arg string) bool { return arg == "--forward" || arg == "b=8080:80" })
	startProgram(t, dir, nil, append(kept, "--again", "--drive", "a", "--wait")...).
		finish(0, "booting kept/a.qcow2", "the disk was kept ... ok", "first boot done")
}
