package watch

import (
	"strings"
	"testing"

	"cfgdrive/internal/firstboot/console"
)

func TestVerdict(t *testing.T) {
	const (
		started   = "[    8.6] cloud-init[189]: Cloud-init v. 22.4.2 running 'init-local' at Sat, 02 Jan 2027. Up 8.52 seconds.\r\n"
		endedWith = "[   26.2] cloud-init[327]: Cloud-init v. 22.4.2 finished at Sat, 02 Jan 2027. Datasource DataSource"
		ended     = endedWith + "ConfigDrive [net,ver=2][source=/dev/vdb].  Up 26.20 seconds\r\n"
		hostKeys  = "-----END SSH HOST KEY KEYS-----\n"
		runcmd    = "2027-01-02 08:40:06,536 - cc_scripts_user.py[WARNING]: Failed to run module scripts-user (scripts in /var/lib/cloud)\n"
		unit      = "[\x1b[0;1;31mFAILED\x1b[0m] Failed to start \x1b[0;1;39mcloud-final.…Execute cloud user/final scripts.\r\n"
		running   = "cfgdrive: [1/2] model ...\n"
		step      = running + "cfgdrive: [1/2] model ... ok 0.1s\n"
		rebooting = "cfgdrive: first boot rebooting at step \"reboot\"\n"
		done      = "node login: cfgdrive: first boot done\r\n"
		failed    = running + "cfgdrive: first boot failed at step \"model\": no space\n"
		notNew    = "cfgdrive: first boot done: the drive was not applied\n"
		writing   = "cfgdrive: install writing 40%\n"
		stopped   = "stopped"
	)
	for name, c := range map[string]struct {
		plan             bool
		console          string
		step, wantDetail string // no detail means success
	}{
		"no plan":                        {false, started + ended, "", ""},
		"seeded from a URL":              {false, started + endedWith + "NoCloudNet [seed=cmdline]\n", "", ""},
		"own final message":              {false, started + hostKeys + "all set\n", "", ""},
		"a mere warning":                 {false, started + "schema.py[WARNING]: Invalid cloud-config provided\n" + ended, "", ""},
		"another unit fails":             {false, started + "[FAILED] Failed to start apache2.\n" + ended, "", ""},
		"runcmd fails":                   {false, started + runcmd + ended, "cloud-init", "scripts-user"},
		"only systemd tells":             {false, started + hostKeys + unit, "cloud-init", "Failed to start"},
		"drive not found":                {false, started + endedWith + "None.  Up 9 seconds\n", "cloud-init", "DataSourceNone"},
		"cloud-init is off":              {false, "debian login: ", "cloud-init", "did not run"},
		"silence":                        {false, "", "", "no sign of cloud-init"},
		"an earlier plan's word":         {false, started + done, "", stopped},
		"panic":                          {true, "[ 1.9] Kernel panic - not syncing: VFS\n", "", "Kernel panic"},
		"plan":                           {true, started + step + done + done + ended, "", ""},
		"only the agent is heard":        {true, step + done, "", ""},
		"reboot to come":                 {true, started + step + rebooting + ended, "", stopped},
		"back from the reboot":           {true, started + step + rebooting + ended + started + done, "", ""},
		"runcmd fails, plan ends":        {true, started + step + rebooting + runcmd + ended + started + done + ended, "cloud-init", "scripts-user"},
		"step fails":                     {true, started + "cfgdrive: first boot failed at step \"model\": no space\n" + runcmd + ended, "model", "no space"},
		"resumed by hand":                {true, started + failed + runcmd + ended + unit + step + done, "", ""},
		"resumed by a reboot":            {true, started + failed + runcmd + ended + started + step + done + ended, "", ""},
		"resumed, and under way":         {true, started + failed + runcmd + ended + running, "model", stopped},
		"resumed, and fails again":       {true, started + failed + runcmd + ended + failed, "model", "no space"},
		"killed, and resumed":            {true, started + running + runcmd + ended + step + done, "", ""},
		"resumed after a fault":          {true, started + "util.py[WARNING]: Running module ntp (x) failed\n" + failed + ended + step + done, "cloud-init", "ntp"},
		"applied by force":               {true, started + notNew + ended + step + done, "", ""},
		"run again when done":            {true, started + step + done + ended + notNew, "", ""},
		"tried again":                    {true, started + failed + AgainMark + "\n" + runcmd + ended + step + done, "", ""},
		"about to be tried again":        {true, started + step + done + ended + AgainMark + "\n", "", stopped},
		"installed":                      {true, writing + "cfgdrive: install done: restarting\n" + started + step + done + ended, "", ""},
		"install hangs":                  {true, writing, "install", stopped},
		"install is refused":             {false, "cfgdrive: install refused: no disk\n" + writing, "install", "refused: no disk"},
		"resumed with nothing left":      {true, started + failed + runcmd + ended + done, "", ""},
		"resumed before cloud-init ends": {true, started + failed + step + done + runcmd + ended + unit, "", ""},
		"runcmd fails in a later boot":   {true, started + failed + started + step + done + runcmd + ended, "cloud-init", "scripts-user"},
		"runcmd fails on a kept disk":    {true, started + notNew + AgainMark + "\n" + runcmd + ended + step + done, "cloud-init", "scripts-user"},
		"step hangs":                     {true, started + running, "model", stopped},
		"agent is killed":                {true, started + running + runcmd + ended, "model", "without a verdict"},
		"cloud-init is purged":           {true, started + running + "log_util.py[ERROR]: Cloud-init 25.1 received SIGTERM, exiting...\n" + unit + step + done, "", ""},
		"agent never starts":             {true, started + ended, "cloud-init", "without starting the agent"},
		"node had finished":              {true, "cfgdrive: first boot done: the drive was not applied\n" + ended, "", "not applied"},
		"step quotes a fault":            {true, "cfgdrive: [1/1] a ... warned 0.0s: " + runcmd + done + ended, "", ""},
	} {
		boot := Boot{HasPlan: c.plan, Say: func(Event) {}}
		for line := range strings.Lines(c.console) {
			boot.read(line)
		}
		got := boot.CutShort(stopped)
		if (got.State == console.Done) != (c.wantDetail == "") || got.Step != c.step || !strings.Contains(got.Detail, c.wantDetail) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
