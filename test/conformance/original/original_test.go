//go:build conformance

// Package original boots Mirantis' own master_config.yaml as the user-data of our drive.
package original

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cfgdrive/test/guest"
	"cfgdrive/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// image is what the script needs of a day01 image. Its programs note their last argument, and the pillar is empty.
func image() map[string]string {
	files := map[string]string{
		"/root/minion.conf":   "id: $SALT_MASTER_MINION_ID\nmaster: $SALT_MASTER_DEPLOY_IP\n",
		"/etc/init.d/apache2": "",
		"/var/lib/jenkins/jenkins.model.JenkinsLocationConfiguration.xml": "10.167.4.15\n",
		"/usr/share/salt-formulas/reclass/service/linux/init.yml":         "",
		"/etc/systemd/system/jenkins.service":                             "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n",
		"/etc/sysusers.d/git.conf":                                        "u git -\n",
		"/etc/tmpfiles.d/day01.conf":                                      "d /srv/salt\nd /etc/salt/minion.d\nd /home/repo/mk\nd /home/repo/mcp-ci\n",
	}
	for program, answer := range map[string]string{
		"salt-call": "", "apt": "", "apt-key": "", "reclass": "", "ssh-keyscan": "", "sleep": "", "gpg": "",
		"salt-key": "echo cfg01.lab.example", "curl": "printf 200",
	} {
		files["/usr/local/sbin/"+program] = "#!/bin/bash\necho \"" + program + " ${*: -1}\" >>/var/log/calls\n" + answer + "\n"
	}
	return files
}

func TestMasterConfigWorksAsUserData(t *testing.T) {
	_, script, found := strings.Cut(testkit.ReadFile(t, testkit.Corpus(t, "seeds", "003_54003b01e30588b2.txt")), "\n#cloud-config\n")
	if !found {
		t.Fatal("the corpus has no master_config.yaml")
	}
	dir := t.TempDir()
	testkit.Cfgdrive(t, dir, "init", "cfg01", "node")
	dir = filepath.Join(dir, "node")
	testkit.WriteFiles(t, dir, map[string]string{
		"master_config.yaml":    "#cloud-config\n" + script,
		"model/scripts/tool.sh": "#!/bin/sh\n",
		"pillar.asc":            "-----BEGIN PGP PRIVATE KEY BLOCK-----\n",
		"site.env": "SALT_MASTER_DEPLOY_IP=192.0.2.15\nSALT_MASTER_MINION_ID=cfg01.lab.example\nMCP_VERSION=2019.2.0\n" +
			"MCP_SALT_REPO_URL=http://127.0.0.1\n",
	})
	testkit.Must(t, os.Symlink("scripts/tool.sh", filepath.Join(dir, "model", "tool")))
	testkit.Cfgdrive(t, dir, "build", "--strict", "--name", "cfg01", "--hostname", "cfg01.lab.example", "--user-data", "master_config.yaml",
		"--env-file", "site.env", "--ip", "192.0.2.15", "--netmask", "255.255.255.0", "--gateway", "192.0.2.1",
		"--model", "model", "--formulas", "formulas", "--mk-pipelines", "mk-pipelines", "--pipeline-library", "pipeline-library",
		"--gpg-key", "pillar.asc", "--cloud-user-name", "ops", "--ssh-keys", "ops.pub")

	got := guest.Run(t, guest.Boot{
		Drives: []guest.Drive{{Path: filepath.Join(dir, "cfg01.lab.example-config.iso")}},
		NICs:   []guest.NIC{{Net: "192.0.2.0/24", Gateway: "192.0.2.1"}},
		Files:  image(),
		Check: `
			[ ! -e /var/log/mcp/.bootstrap_done ] || await_boot 2
			fact done ls /var/log/mcp/.bootstrap_done
			fact datasource datasource
			fact route ip route show default
			fact user id -un ops
			fact calls cat /var/log/calls
			fact minion cat /etc/salt/minion.d/minion.conf
			fact sources cat /etc/apt/sources.list.d/mcp_salt.list
			fact env-mode stat -c %a /etc/cloud/master_environment_override
			fact model sh -c 'cd /srv/salt/reclass; stat -c %a . nodes nodes/* scripts/tool.sh; readlink tool'
			fact pipelines runuser -u git -- git -C /home/repo/mk/mk-pipelines rev-parse --is-bare-repository`,
	})
	got.Want(t, "done", "/var/log/mcp/.bootstrap_done")
	got.Want(t, "datasource", "DataSourceConfigDrive")
	got.WantIn(t, "route", "default via 192.0.2.1 ")
	got.Want(t, "user", "ops")
	got.WantIn(t, "calls", "gpg /mnt/mcp/gpg/salt_master_pillar.asc", "reclass cfg01.lab.example", "salt-call salt.minion.ca")
	got.Want(t, "minion", "id: cfg01.lab.example\nmaster: 192.0.2.15")
	got.WantIn(t, "sources", "http://127.0.0.1/2019.2.0/salt-formulas/")
	got.Want(t, "env-mode", "600")
	got.Want(t, "model", "755\n755\n644\n755\nscripts/tool.sh")
	got.Want(t, "pipelines", "true")
}
