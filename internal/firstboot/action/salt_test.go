package action

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const (
	saltCallLine = "salt-call --out=json --no-color "
	goodState    = `"pkg_|-vim_|-vim_|-installed": {"result": true, "changes": {}, "__run_num__": 0}`
	// This one has no __id__, as in older releases.
	restartingState = `"cmd_|-salt_minion_service_restart_|-x_|-run": {"result": true, "changes": {"pid": 9}}`
	failedState     = `"file_|-motd_|-x_|-managed": {"__id__": "motd", "__sls__": "linux.motd", "__run_num__": 1,
		"result": false, "comment": "s3cret"}`
)

func saltSays(answer string) reply { return reply{out: `{"local": ` + answer + "}\n"} }

func saltStates(results ...string) reply { return saltSays("{" + strings.Join(results, ",") + "}") }

// withMinion runs a test in simulated time, on a node whose minion is process 7.
func withMinion(t *testing.T, name string, test func(r *rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, nil)
			r.on("systemctl show", unitIs("active", 7))
			test(r)
		})
	})
}

func (r *rig) took(start time.Time, want time.Duration) {
	r.Helper()
	if got := time.Since(start); got != want {
		r.Errorf("took %s, want %s", got, want)
	}
}

func TestSaltCommands(t *testing.T) {
	r := newRig(t, nil)
	r.on("systemctl show")
	noisy := saltStates(goodState, strings.Replace(restartingState, `"pid": 9`, "", 1))
	noisy.out = "a module prints\n{not JSON\n{\"other\": 1}\n" + noisy.out
	r.on("salt-call", noisy)
	r.run(
		&Salt{States: []string{"a", "b"}, Exclude: []string{"c", "d"}, Options: "-l debug --out=text"},
		&Salt{Call: []string{"state.highstate"}},
		&Salt{Call: []string{"saltutil.sync_all"}},
	)
	r.ran(
		saltCallLine+"-l debug --retcode-passthrough state.apply a,b exclude=c,d",
		saltCallLine+"--retcode-passthrough state.highstate",
		saltCallLine+"saltutil.sync_all",
	)
	if r.host.Note != "" {
		t.Error("waited for a restart that was not asked for")
	}
}

func TestSaltFailuresQuoteNoPillar(t *testing.T) {
	commandAsID := `"cmd_|-echo s3cret_|-x_|-run": {"result": null, "__run_num__": 0}`
	exits := func(answer reply) reply { return reply{out: answer.out, said: "s3cret\n", err: exitStatus(2)} }
	for want, answer := range map[string]reply{
		"1 of 2 states failed, first motd in linux.motd":   saltStates(goodState, failedState),
		"2 of 2 states failed, first number 1 in this run": exits(saltStates(failedState, commandAsID)),
		"no state ran: Rendering SLS 'base:a' failed":      saltSays(`["Rendering SLS 'base:a' failed: s3cret"]`),
		"no state ran: Salt refused them":                  saltSays(`["s3cret"]`),
		"salt-call: exit status 2":                         exits(saltStates(goodState)),
		"salt-call: exit status 2: Message timed out":      exits(reply{out: "s3cret: Message timed out"}),
		"salt-call gave no answer in JSON":                 {out: "s3cret"},
	} {
		r := newRig(t, nil)
		r.on("systemctl show")
		r.on("salt-call", answer)
		err := (&Salt{States: []string{"a"}}).Run(t.Context(), r.host)
		if err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
		wantPermanent(t, err, false)
		r.ran(saltCallLine + "--retcode-passthrough state.apply a")
	}
}

func TestSaltWaits(t *testing.T) {
	step := &Salt{States: []string{"a"}}
	const apply = saltCallLine + "--retcode-passthrough state.apply a"
	busy := saltSays(`["The function \"state.apply\" is running as PID 5"]`)
	withMinion(t, "for another run", func(r *rig) {
		r.on("salt-call", busy, busy, saltStates(goodState))
		r.run(step)
		r.ran(apply, apply, apply)
	})
	withMinion(t, "an hour for a run that does not end", func(r *rig) {
		r.on("salt-call", busy)
		wantPermanent(r.T, r.failure(step, "gave up after 1h0m0s; last answer: another state run"), false)
	})
	withMinion(t, "for the master after a reboot", func(r *rig) {
		r.host.SaltMayBeStarting = true
		r.on("salt-call", reply{err: exitStatus(1)}, saltSays("true"), saltStates(goodState))
		r.run(step, step)
		r.ran(saltCallLine+"test.ping", saltCallLine+"test.ping", apply, apply)
	})
	withMinion(t, "for the restart that an interrupted attempt asked for", func(r *rig) {
		r.host.Note = "7"
		r.on("systemctl restart", reply{err: exitStatus(1)})
		r.fails(step, "did not come")
		r.ran("systemctl restart salt-minion")
	})
}

func TestSaltAndThePostponedRestart(t *testing.T) {
	step := &Salt{States: []string{"a"}}
	const apply = saltCallLine + "--retcode-passthrough state.apply a"
	withMinion(t, "comes", func(r *rig) {
		r.on("salt-call", saltStates(restartingState))
		r.on("systemctl show", unitIs("active", 7), unitIs("active", 7), unitIs("activating", 8), unitIs("active", 8))
		r.run(step)
		if r.host.Note != "7" || len(r.commands) != 5 {
			r.Errorf("noted %q, and ran %v", r.host.Note, r.commands)
		}
		r.ran(apply)
		r.warned()
	})
	withMinion(t, "cannot be watched", func(r *rig) {
		r.on("salt-call", saltStates(restartingState))
		r.on("systemctl show", unitIs("inactive", 0))
		defer r.took(time.Now(), blindPause)
		r.run(step)
	})
	withMinion(t, "is awaited even if a state failed", func(r *rig) {
		r.on("salt-call", saltStates(restartingState, failedState))
		r.on("systemctl show", unitIs("inactive", 0))
		defer r.took(time.Now(), blindPause)
		wantPermanent(r.T, r.failure(step, "1 of 2 states failed"), false)
	})
	withMinion(t, "is left to the agent", func(r *rig) {
		r.on("salt-call", saltStates(restartingState))
		r.on("systemctl restart", reply{then: func() { r.on("systemctl show", unitIs("active", 8)) }})
		defer r.took(time.Now(), 2*time.Minute)
		r.run(step)
		r.ran(apply, "systemctl restart salt-minion")
		r.warned("so the agent restarted it")
	})
	withMinion(t, "fails, which ends the wait", func(r *rig) {
		r.on("salt-call", saltStates(restartingState))
		r.on("systemctl restart", reply{said: "Job failed\n", err: exitStatus(1)})
		defer r.took(time.Now(), time.Minute)
		r.fails(&Salt{States: step.States, RestartWait: time.Minute}, "Job failed")
		r.warned()
	})
	withMinion(t, "cannot be noted", func(r *rig) {
		r.on("salt-call", saltStates(restartingState))
		r.host.SetNote = func(string) error { return errors.New("disk full") }
		defer r.took(time.Now(), 0)
		r.fails(step, "disk full")
	})
	withMinion(t, "outlasts the step", func(r *rig) {
		r.on("salt-call", saltStates(restartingState))
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		wantError(r.T, step.Run(ctx, r.host), "salt-minion has not restarted: it is active as process 7")
		r.warned()
	})
}

const unprintableAnswer = `{"message": "'utf8' codec can't decode byte 0xa9", "error": "Unable to serialize output to json"}`

func TestSaltCannotPrintItsAnswer(t *testing.T) {
	for _, out := range []string{unprintableAnswer, "a module prints\n{}\n"} {
		r := newRig(t, nil)
		r.on("systemctl show")
		r.on("salt-call", reply{out: out})
		r.run(&Salt{States: []string{"a"}}, &Salt{Call: []string{"cmd.run", "x"}})
		r.ran(saltCallLine+"--retcode-passthrough state.apply a", saltCallLine+"cmd.run x")
		r.on("salt-call", reply{out: out, err: exitStatus(2)})
		r.fails(&Salt{States: []string{"a"}}, "exit status 2; its results could not be printed")
		r.fails(&Salt{Call: []string{"cmd.run", "x"}}, "exit status 2")
	}
}

func TestSaltNamesAFailedStateFromItsCache(t *testing.T) {
	const packed = "\x81\xb5cmd_|-motd_|-\xa9x_|-run\x83\xa6result\xc2\xa7__sls__\xa3lab\xa7comment\xa7\xa9s3cret"
	const unnamed = "exit status 2; its results could not be printed"
	step := &Salt{States: []string{"a"}}
	failure := reply{out: unprintableAnswer, err: exitStatus(2)}
	for cache, want := range map[string]string{packed: "1 of 1 states failed, first motd in lab", packed[:30]: unnamed, "": unnamed} {
		r := newRig(t, nil)
		r.on("systemctl show")
		caching := failure
		caching.then = func() { r.write(lastResults, cache) }
		r.on("salt-call", caching, failure)
		r.fails(step, want)
		r.fails(step, unnamed) // The cache is now an earlier run's.
	}
}

func TestPillarThatIsNotUTF8(t *testing.T) {
	r := newRig(t, nil)
	r.on("salt-call --out=json", reply{out: unprintableAnswer})
	r.on("salt-call --out=yaml", reply{out: "a module: [prints\nlocal:\n  a:b:\n  - !!binary |\n    qSBs\n    YWI=\n"})
	found, err := r.host.ReadPillar(t.Context(), "a:b")
	if err != nil || found.Get("a:b").Elements()[0].Str() != "© lab" {
		t.Errorf("read %v, %v", found, err)
	}
	for out, want := range map[string]string{
		"local:\n  _errors:\n  - !!binary qQ==\n": "the pillar did not render; the master's log says why",
		"local: [s3cret": "salt-call gave no pillar",
		"":               "salt-call: no answer",
	} {
		r.on("salt-call --out=yaml", reply{out: out})
		_, err := r.host.ReadPillar(t.Context())
		wantError(t, err, want)
	}
}

func TestSaltGetsTheMinionsReply(t *testing.T) {
	crossed := reply{said: "SaltClientError: Nonce verification error\n", err: exitStatus(1)}
	inState := saltStates(strings.Replace(failedState, "s3cret", "Nonce verification error", 1))
	inState.err = exitStatus(2)
	const apply = saltCallLine + "--retcode-passthrough state.apply a"
	withMinion(t, "and tries again", func(r *rig) {
		r.on("salt-call", crossed, inState, saltStates(goodState))
		r.run(&Salt{States: []string{"a"}})
		r.ran(apply, apply, apply)
	})
	withMinion(t, "but not for ever", func(r *rig) {
		r.on("salt-call", crossed)
		r.fails(&Salt{States: []string{"a"}}, "Nonce verification error")
		r.ran(apply, apply, apply, apply)
	})
}

func TestSaltRestartsTheMinionTwice(t *testing.T) {
	step := &Salt{States: []string{"a"}}
	const loop = "/proc/50/cmdline"
	// restartTwice restarts the minion within the call, and again after a delay.
	restartTwice := func(r *rig, answer reply, loopSays string, delay time.Duration) {
		answer.then = func() {
			r.write(loop, loopSays)
			r.on("systemctl show", unitIs("active", 8))
			due := time.Now().Add(delay)
			scripted := r.host.Runner
			time.AfterFunc(delay, func() { r.write(loop, "") })
			r.host.Runner = func(ctx context.Context, c Command, stdout, stderr *os.File) error {
				if !time.Now().Before(due) {
					r.on("systemctl show", unitIs("active", 9))
				}
				return scripted(ctx, c, stdout, stderr)
			}
		}
		r.on("salt-call", answer)
		start := time.Now()
		r.run(step)
		if took := time.Since(start); took < delay || took > delay+delay/5 {
			r.Errorf("took %s for a restart after %s", took, delay)
		}
		r.warned()
	}
	const formula = "bash\x00-c\x00until idle; do :; done; salt-call --local service.restart salt-minion\x00"
	withMinion(t, "from the formula's loop", func(r *rig) {
		restartTwice(r, saltStates(restartingState), formula, time.Minute)
	})
	withMinion(t, "with no results to say so", func(r *rig) {
		restartTwice(r, reply{out: unprintableAnswer}, formula, time.Minute)
	})
	withMinion(t, "from a process that does not show it", func(r *rig) {
		restartTwice(r, saltStates(restartingState), "later.sh\x00", 5*time.Second)
	})
	withMinion(t, "or only once, before salt-call ends", func(r *rig) {
		r.on("salt-call", saltStates(restartingState))
		r.on("systemctl show", unitIs("active", 7), unitIs("active", 8))
		defer r.took(time.Now(), blindPause)
		r.run(step)
		r.warned()
	})
	withMinion(t, "or never, whatever an older process says", func(r *rig) {
		r.write(loop, formula)
		r.on("salt-call", saltStates(goodState))
		defer r.took(time.Now(), 0)
		r.run(step)
	})
}

func TestSaltReadyLooksInTheMastersFolder(t *testing.T) {
	step := &SaltReady{Key: "cfg01"}
	const key, ping = "salt-key --out=json", saltCallLine + "test.ping"
	withMinion(t, "until the key is there", func(r *rig) {
		r.write(masterKeys+"/minions/cfg01.lab", "")
		time.AfterFunc(1990*time.Millisecond, func() { r.write(masterKeys+"/minions/cfg01", "") })
		r.on("salt-call", saltSays("true"))
		defer r.took(time.Now(), 2*time.Second)
		r.run(step)
		r.ran(ping)
	})
	withMinion(t, "but asks salt-key if the master uses another", func(r *rig) {
		r.write(masterKeys+"/master.pub", "")
		r.on("salt-key", reply{out: `{"minions": ["cfg01"]}`})
		r.on("salt-call", saltSays("true"))
		r.run(step)
		r.ran(key, ping)
	})
	withMinion(t, "or if the key is in a second list", func(r *rig) {
		r.write(masterKeys+"/minions/cfg01", "")
		r.write(masterKeys+"/minions_rejected/cfg01", "")
		r.on("salt-key", reply{out: `{"minions": ["cfg01"], "minions_rejected": ["cfg01"]}`})
		defer r.took(time.Now(), 0)
		r.fails(step, "has rejected the key")
	})
}

func TestSaltReady(t *testing.T) {
	keys := func(list string) reply { return reply{out: `{"` + list + `": ["other", "cfg01"]}`} }
	step := &SaltReady{Key: "cfg01", Service: "salt-minion"}
	withMinion(t, "pings once the key is accepted, and only until it answers", func(r *rig) {
		r.on("salt-key", keys("minions_pre"), keys("minions"))
		r.on("salt-call", saltSays("false"), saltSays("true"))
		r.on("systemctl show", unitIs("active", 7), unitIs("activating", 0), unitIs("active", 8))
		r.run(step)
		const key, ping = "salt-key --out=json", saltCallLine + "test.ping"
		r.ran(key, key, ping, key, ping, key)
	})
	withMinion(t, "probes with another function", func(r *rig) {
		r.on("salt-call", reply{said: "Unable to sign_in to master"}, saltSays("null"))
		r.run(&SaltReady{Call: "saltutil.refresh_pillar"})
		r.ran(saltCallLine+"saltutil.refresh_pillar", saltCallLine+"saltutil.refresh_pillar")
		wantError(r.T, (&SaltReady{Call: "state.highstate"}).Check(), "apply states with `salt`")
	})
	acceptedAndDenied := reply{out: `{"minions": ["cfg01"], "minions_denied": ["cfg01"]}`}
	withMinion(t, "passes over another machine's denied key", func(r *rig) {
		r.on("salt-key", acceptedAndDenied)
		r.on("salt-call", reply{said: "Message timed out", err: exitStatus(1)}, saltSays("true"))
		r.run(step)
	})
	withMinion(t, "stops if the denied key is ours", func(r *rig) {
		r.on("salt-key", acceptedAndDenied)
		r.on("salt-call", reply{said: "The Salt Master has rejected this minion's public key!"})
		defer r.took(time.Now(), 0)
		r.fails(step, "has denied the key of cfg01; remove it with `salt-key -d cfg01`")
	})
	withMinion(t, "blames a service that is down", func(r *rig) {
		r.host.MaxWait = time.Second
		r.on("salt-key", keys("none"))
		r.on("systemctl show", unitIs("failed", 0))
		r.fails(step, "salt-minion is failed")
	})
	for want, answer := range map[string]reply{
		"accept it with `salt-key -a cfg01`": keys("minions_pre"),
		"the master has no key of cfg01":     {out: `{"minions": ["cfg01.lab"]}`},
		"salt-key gave no answer in JSON":    {out: "Usage"},
		"test.ping did not answer true":      keys("minions"),
		"has denied the key":                 keys("minions_denied"),
		"is not accepted":                    {out: `{"minions_pre": ["cfg01"], "minions_denied": ["cfg01"]}`},
	} {
		withMinion(t, want, func(r *rig) {
			r.host.MaxWait = time.Second
			r.on("salt-key", answer)
			r.on("salt-call", saltSays("false"))
			defer r.took(time.Now(), time.Second)
			r.fails(step, want)
		})
	}
	for want, answer := range map[string]reply{
		"has rejected the key of cfg01; remove it with `salt-key -d cfg01`": keys("minions_rejected"),
		"has rejected the key":                {out: `{"minions": ["cfg01"], "minions_rejected": ["cfg01"]}`},
		"salt-key: executable file not found": {err: &exec.Error{Err: exec.ErrNotFound}},
	} {
		withMinion(t, want, func(r *rig) {
			r.on("salt-key", answer)
			r.fails(step, want)
			if len(r.commands) != 1 {
				r.Errorf("went on after a failure that cannot pass: %v", r.commands)
			}
		})
	}
}
