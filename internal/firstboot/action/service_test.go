package action

import "testing"

func TestServicesStopTogether(t *testing.T) {
	r := newRig(t, nil)
	r.on("systemctl")
	r.on("systemctl show", reply{out: "LoadState=not-found\n"}, unitIs("active", 7))
	r.run(&Service{Names: []string{"absent", "a", "b"}, State: "stopped", Enabled: new(false), IfPresent: true})
	r.ran("systemctl stop a b", "systemctl disable a", "systemctl disable b")

	r.on("systemctl stop a", reply{said: "Job failed\n", err: exitStatus(1)})
	r.fails(&Service{Names: []string{"a", "b"}, State: "stopped"}, "cannot stop a: systemctl: exit status 1: Job failed")
	r.ran("systemctl stop a b", "systemctl stop a", "systemctl stop b")
}
