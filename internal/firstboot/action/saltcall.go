package action

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// errUnprintable is a call that ended with status 0, but whose answer Salt could not write as JSON.
var errUnprintable = errors.New("salt-call could not print its answer as JSON")

// errFailedUnprintable is the same for a call that ended with another status.
var errFailedUnprintable = errors.New("its results could not be printed, but the log has its errors")

// saltCall returns the function's answer, if there is one, even beside an error.
func (h *Host) saltCall(ctx context.Context, args ...string) (json.RawMessage, error) {
	out, err := h.saltOutput(ctx, "json", args)
	var answer struct{ Local json.RawMessage }
	found := findJSON(out, &answer, func() bool { return answer.Local != nil })
	switch {
	case found:
		return answer.Local, err
	case unprintable(out) && err != nil:
		return nil, fmt.Errorf("%w; %w", err, errFailedUnprintable)
	case unprintable(out):
		return nil, errUnprintable
	case err != nil:
		return nil, err
	}
	return nil, errors.New("salt-call gave no answer in JSON")
}

// unprintable knows what Salt prints in place of an answer: a complaint if that holds a byte that is not UTF-8,
// and an empty object if it holds a map whose keys JSON lacks.
func unprintable(output string) bool {
	return strings.Contains(output, `"error": "Unable to serialize output to json"`) || lastLine(output) == "{}"
}

// crossedReply is how salt-call fails when it gets a reply that was meant for the minion. Salt 3006 gives the sockets
// of both the same names, so this can happen whenever the minion talks to the master, as it does while it starts.
const crossedReply = "Nonce verification error"

// saltOutput runs salt-call with one of its outputters.
func (h *Host) saltOutput(ctx context.Context, outputter string, args []string) (string, error) {
	if h.SaltMayBeStarting {
		if err := new(SaltReady).Run(ctx, h); err != nil {
			return "", err
		}
	}
	const mostTries = 4
	for try := 1; ; try++ {
		logged := sizeOf(h.Log)
		out, err := h.Output(ctx, append([]string{"salt-call", "--out=" + outputter, "--no-color"}, args...)...)
		if err == nil && out == "" { // Salt 2017.7 ends with status 0 when the master turns it away.
			err = &CommandError{Program: "salt-call", Cause: errors.New("no answer"), Output: tail(h.Log, logged)}
		}
		failure, failed := errors.AsType[*CommandError](err)
		if !failed {
			return out, err
		}
		said := out + failure.Output
		failure.Output = saltTrouble(said)
		if try == mostTries || !strings.Contains(said, crossedReply) {
			return out, err
		}
		h.Logf("salt-call got a reply that was not its own, and will be run again")
		if !sleep(ctx, h.capped(time.Duration(try)*time.Second)) {
			return out, err
		}
	}
}

// saltTrouble picks what is known to be harmless from output that may hold pillar values.
func saltTrouble(output string) string {
	harmless := regexp.MustCompile(`(?i)has cached the public key[^,.\n]*|has rejected this minion's public key` +
		`|Unable to sign_in to master|Minion failed to authenticate[^.\n]*|Message timed out|master key has changed` +
		`|'[\w.]+' is not available|Master address: '[\w.:-]+' not found|` + crossedReply)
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
