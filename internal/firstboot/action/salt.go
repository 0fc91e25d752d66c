package action

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Salt applies states, or calls a function, with salt-call. Salt's own messages can quote
// pillar values, so a failure names the states and leaves their comments to the log.
type Salt struct {
	States  []string `plan:"state"`
	Exclude []string `plan:"exclude"`
	Call    []string `plan:"call"`
	Options string   `plan:"options"` // for states

	RestartWait time.Duration `plan:"restart-wait"` // 2 minutes unless given
}

const (
	minionUnit = "salt-minion"
	// restartState is how salt-formula-salt restarts the minion: by a background loop, after salt-call has exited.
	restartState = "salt_minion_service_restart"
	blindPause   = 15 * time.Second
)

// Check implements Checker.
func (s *Salt) Check() error {
	if count(len(s.States) > 0, len(s.Call) > 0) != 1 {
		return errors.New("needs either `state` or `call`")
	}
	if slices.Contains(s.States, "") { // Salt would take that for a highstate.
		return BadField("state", "is empty")
	}
	if len(s.Call) > 0 && strings.HasPrefix(s.Call[0], "state.") && s.Call[0] != "state.highstate" {
		return BadField("call", "apply states with `state`, which checks their results")
	}
	return nil
}

// Run implements Action.
func (s *Salt) Run(ctx context.Context, h *Host) error {
	args := s.Call
	if len(s.States) > 0 {
		args = []string{"state.apply", strings.Join(s.States, ",")}
	} else if args[0] != "state.highstate" {
		_, err := h.saltCall(ctx, args...)
		return err
	}
	if len(s.Exclude) > 0 {
		args = append(args, "exclude="+strings.Join(s.Exclude, ","))
	}
	if h.Note != "" {
		if err := s.awaitRestart(ctx, h, h.Note); err != nil {
			return err
		}
	}
	before, _ := h.Unit(ctx, minionUnit) // Without an answer, the restart cannot be observed.
	var results map[string]stateResult
	// Only another state run, such as the minion's own at its start, is worth waiting out.
	err := h.Retry(ctx, time.Hour, func(ctx context.Context) (err error) {
		if results, err = applyStates(ctx, h, append(s.options(), args...)); errors.Is(err, errSaltBusy) {
			return err
		}
		return Permanent(err)
	})
	for _, result := range results {
		if result.ID == restartState && result.changed() {
			pid := cmp.Or(before.PID, "0")
			return cmp.Or(err, h.SetNote(pid), s.awaitRestart(ctx, h, pid))
		}
	}
	if plain, ok := err.(permanentError); ok { //nolint:errorlint // The step's own `retry` may still apply.
		return plain.error
	}
	return err
}

// options drops those that would send the results elsewhere, and adds the one that makes the exit status tell.
func (s *Salt) options() []string {
	kept := regexp.MustCompile(`(^|\s)--(out|output)(-file)?[=\s]+\S+`).ReplaceAllString(s.Options, "")
	return append(strings.Fields(kept), "--retcode-passthrough")
}

type stateResult struct {
	ID      string          `json:"__id__"`
	SLS     string          `json:"__sls__"`
	Order   int             `json:"__run_num__"`
	Result  json.RawMessage `json:"result"`
	Changes json.RawMessage `json:"changes"`
}

func (r stateResult) changed() bool {
	var changes map[string]json.RawMessage
	return json.Unmarshal(r.Changes, &changes) == nil && len(changes) > 0
}

var errSaltBusy = errors.New("another state run is in progress")

func applyStates(ctx context.Context, h *Host, args []string) (map[string]stateResult, error) {
	answer, callErr := h.saltCall(ctx, args...)
	if answer == nil {
		return nil, callErr
	}
	var results map[string]stateResult
	// Fields of an unexpected type, such as an ID that is a number, are left empty.
	if _ = json.Unmarshal(answer, &results); results == nil {
		return nil, whyNoStates(string(answer))
	}
	var failed []stateResult
	for key, result := range results {
		if part := strings.Split(key, "_|-"); len(part) > 1 { // Older releases leave out __id__.
			result.ID = cmp.Or(result.ID, part[1])
			results[key] = result
		}
		if string(result.Result) != "true" {
			failed = append(failed, result)
		}
	}
	if len(failed) == 0 {
		return results, callErr
	}
	first := slices.MinFunc(failed, func(a, b stateResult) int { return a.Order - b.Order })
	if !regexp.MustCompile(`^[\w./-]+$`).MatchString(first.ID) { // An ID can be a whole command line.
		first.ID = "number " + fmt.Sprint(first.Order+1)
	}
	return results, fmt.Errorf("%d of %d states failed, first %s in %s", len(failed), len(results), first.ID, cmp.Or(first.SLS, "this run"))
}

func whyNoStates(messages string) error {
	if strings.Contains(messages, "is running as PID") {
		return errSaltBusy
	}
	harmless := regexp.MustCompile(`Rendering SLS (?:'[\w:./-]+' )?failed|Pillar failed to render|No matching sls found for '[\w./-]+'` +
		`|Specified SLS [\w./-]+ in saltenv \w+ is not available|Detected conflicting IDs`)
	return errors.New("no state ran: " + cmp.Or(harmless.FindString(messages), "Salt refused them"))
}

// awaitRestart watches systemd, not Salt: each salt-call is a job, and jobs hold the restart back.
func (s *Salt) awaitRestart(ctx context.Context, h *Host, oldPID string) error {
	if oldPID == "0" {
		sleep(ctx, h.capped(blindPause))
		return ctx.Err()
	}
	restarted := func(ctx context.Context) error {
		unit, err := h.Unit(ctx, minionUnit)
		if err == nil && (unit.State != "active" || unit.PID == oldPID || unit.PID == "0") {
			return fmt.Errorf("%s has not restarted: it is %s as process %s", minionUnit, unit.State, unit.PID)
		}
		return err
	}
	limit := cmp.Or(s.RestartWait, 2*time.Minute)
	if h.Retry(ctx, limit, restarted) == nil {
		return nil
	}
	h.Warn("the postponed restart of " + minionUnit + " did not come, so the agent restarted it")
	return cmp.Or(h.Exec(ctx, "systemctl", "restart", minionUnit), h.Retry(ctx, limit, restarted))
}

// saltCall returns the function's answer, if there is one, even beside an error.
func (h *Host) saltCall(ctx context.Context, args ...string) (json.RawMessage, error) {
	if h.SaltMayBeStarting {
		h.SaltMayBeStarting = false
		if err := new(SaltReady).Run(ctx, h); err != nil {
			return nil, err
		}
	}
	out, err := h.Output(ctx, append([]string{"salt-call", "--out=json", "--no-color"}, args...)...)
	var answer struct{ Local json.RawMessage }
	findJSON(out, &answer, func() bool { return answer.Local != nil })
	if failure, ok := errors.AsType[*CommandError](err); ok {
		failure.Output = saltTrouble(out + failure.Output)
	} else if err == nil && answer.Local == nil {
		err = errors.New("salt-call gave no answer in JSON")
	}
	return answer.Local, err
}

// saltTrouble picks what is known to be harmless from output that may hold pillar values.
func saltTrouble(output string) string {
	return regexp.MustCompile(`(?i)has cached the public key[^,.\n]*|has rejected this minion's public key|Unable to sign_in to master` +
		`|Minion failed to authenticate[^.\n]*|Message timed out|master key has changed|'[\w.]+' is not available|Master address: '[\w.:-]+' not found`).FindString(output)
}

// findJSON decodes the first object that starts a line and is found good. Modules may print before it.
func findJSON[T any](output string, into *T, good func() bool) bool {
	for rest, more := output, true; more; _, rest, more = strings.Cut(rest, "\n") {
		if strings.HasPrefix(rest, "{") && json.NewDecoder(strings.NewReader(rest)).Decode(into) == nil && good() {
			return true
		}
	}
	return false
}
