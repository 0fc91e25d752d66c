//go:build bench

package bench

import (
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/testkit"
)

// The model is a checkout here, so git is asked what it ignores, and its pillar is encrypted as MCP's is.
func BenchmarkPackCfg01WithSecrets(b *testing.B) {
	dir := b.TempDir()
	cfg01Payload(b, dir)
	testkit.Run(b, dir, "cp", filepath.Join(testkit.Bin(b), "cfgdrive-agent"), "payload")
	testkit.Run(b, dir, shell(`export GNUPGHOME=$(mktemp -d)
		trap 'gpgconf --kill all; rm -rf "$GNUPGHOME"' EXIT
		gpg -q --batch --passphrase '' --quick-gen-key pillar@lab.example rsa4096 encr never
		gpg -a --export-secret-keys >payload/pillar.asc
		cd payload/mcp/model
		{ echo '  secrets:'; for i in $(seq 60); do
			echo "    password$i: |"; echo "$i" | gpg -q -a -e -r pillar@lab.example | sed 's/^/      /'
		done; } >>nodes/cfg01.drivetrain-ha.local.yml
		git init -q -b master; git add .; git -c user.name=bench -c user.email=bench@example.org commit -qm model
		git gc -q`)...)
	race{
		work: "The same as a git checkout, with 60 PGP messages for an RSA-4096 key", dir: dir, peers: isoPeers("payload"),
		ours: strings.Fields(`build -o out.iso --plan cfg01 --hostname cfg01.drivetrain-ha.local --ip 192.168.10.90/24
			--interface ens3 --gpg-key payload/pillar.asc --model payload/mcp/model
			--mk-pipelines payload/mcp/mk-pipelines --pipeline-library payload/mcp/pipeline-library`),
		target: 3, rounds: 21, remove: []string{"out.iso"},
	}.run(b)
}
