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
		if errors.Is(err, errUnprintable) {
			return nil
		}
		return err
	}
	if len(s.Exclude) > 0 {
		args = append(args, "exclude="+strings.Join(s.Exclude, ","))
	}
	watch := restartWatch{host: h, limit: cmp.Or(s.RestartWait, 2*time.Minute)}
	if err := watch.begin(ctx); err != nil {
		return err
	}
	results, statesErr := applyWhenFree(ctx, h, append(s.options(), args...))
	// The restart comes even if other states failed, and would disturb whatever runs next.
	restartErr := watch.finish(ctx, results)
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
	cache := h.Path(lastResults)
	before := modified(cache)
	answer, callErr := h.saltCall(ctx, args...)
	if errors.Is(callErr, errFailedUnprintable) && !modified(cache).Equal(before) {
		answer = cachedResults(cache)
	}
	// States cannot be run again just for their results, but the exit status is their verdict too.
	if errors.Is(callErr, errUnprintable) {
		h.Logf("%v, but its exit status says that all states succeeded", callErr)
		return nil, nil
	}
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
