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
	// restartState is the state of salt-formula-salt that restarts the minion, once salt-call has exited.
	restartState = "salt_minion_service_restart"
	// blindPause is the wait for that restart if systemd knows of no minion to watch.
	blindPause = 15 * time.Second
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
	if h.Note != "" { // An earlier attempt was waiting for the minion of this process id to go.
		if err := s.awaitRestart(ctx, h, h.Note); err != nil {
			return err
		}
	}
	before, _ := h.Unit(ctx, minionUnit) // Without an answer, the restart cannot be observed.
	results, statesErr := applyWhenFree(ctx, h, append(s.options(), args...))
	if !restartsMinion(results) {
		return statesErr
	}
	// The restart comes even if other states failed, and would disturb whatever runs next.
	restartErr := s.noteAndAwaitRestart(ctx, h, cmp.Or(before.PID, "0"))
	return cmp.Or(statesErr, restartErr)
}

// applyWhenFree waits out another state run, such as the minion's own at its start.
// Any other failure is left to the step's `retry`.
func applyWhenFree(ctx context.Context, h *Host, args []string) (map[string]stateResult, error) {
	var results map[string]stateResult
	var failure error
	err := h.Retry(ctx, time.Hour, func(ctx context.Context) error {
		results, failure = applyStates(ctx, h, args)
		if errors.Is(failure, errSaltBusy) {
			return failure
		}
		return nil
	})
	if err != nil {
		return nil, errors.Unwrap(err) // Retry marks giving up as permanent, which it is not for the step.
	}
	return results, failure
}

func restartsMinion(results map[string]stateResult) bool {
	for _, result := range results {
		if result.ID == restartState && result.changed() {
			return true
		}
	}
	return false
}

// options drops those that would send the results elsewhere, and makes a failed state show in the exit status.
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
	err := json.Unmarshal(r.Changes, &changes)
	return err == nil && len(changes) > 0
}

var errSaltBusy = errors.New("another state run is in progress")

func applyStates(ctx context.Context, h *Host, args []string) (map[string]stateResult, error) {
	answer, callErr := h.saltCall(ctx, args...)
	if answer == nil {
		return nil, callErr
	}
	var results map[string]stateResult
	// Fields of an unexpected type, such as an ID that is a number, are left empty.
	_ = json.Unmarshal(answer, &results)
	if results == nil {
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
	where := cmp.Or(first.SLS, "this run")
	return results, fmt.Errorf("%d of %d states failed, first %s in %s", len(failed), len(results), first.ID, where)
}

// whyNoStates quotes only those of Salt's messages that cannot hold a pillar value.
func whyNoStates(messages string) error {
	if strings.Contains(messages, "is running as PID") {
		return errSaltBusy
	}
	harmless := regexp.MustCompile(`Rendering SLS (?:'[\w:./-]+' )?failed|Pillar failed to render` +
		`|No matching sls found for '[\w./-]+'` +
		`|Specified SLS [\w./-]+ in saltenv \w+ is not available|Detected conflicting IDs`)
	return errors.New("no state ran: " + cmp.Or(harmless.FindString(messages), "Salt refused them"))
}

func (s *Salt) noteAndAwaitRestart(ctx context.Context, h *Host, oldPID string) error {
	if err := h.SetNote(oldPID); err != nil {
		return err
	}
	return s.awaitRestart(ctx, h, oldPID)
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
	err := h.Retry(ctx, limit, restarted)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if err := h.Exec(ctx, "systemctl", "restart", minionUnit); err != nil {
		return fmt.Errorf("the postponed restart of %s did not come, and the agent's own failed: %w", minionUnit, err)
	}
	h.Warn("the postponed restart of " + minionUnit + " did not come, so the agent restarted it")
	return h.Retry(ctx, limit, restarted)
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
	}
	if err == nil && answer.Local == nil {
		err = errors.New("salt-call gave no answer in JSON")
	}
	return answer.Local, err
}

// saltTrouble picks what is known to be harmless from output that may hold pillar values.
func saltTrouble(output string) string {
	harmless := regexp.MustCompile(`(?i)has cached the public key[^,.\n]*|has rejected this minion's public key` +
		`|Unable to sign_in to master|Minion failed to authenticate[^.\n]*|Message timed out|master key has changed` +
		`|'[\w.]+' is not available|Master address: '[\w.:-]+' not found`)
	return harmless.FindString(output)
}

// findJSON decodes each object that starts a line, until good accepts one. Salt's modules may print before the answer.
func findJSON[T any](output string, into *T, good func() bool) bool {
	for output != "" {
		if strings.HasPrefix(output, "{") {
			err := json.NewDecoder(strings.NewReader(output)).Decode(into)
			if err == nil && good() {
				return true
			}
		}
		_, output, _ = strings.Cut(output, "\n")
	}
	return false
}
