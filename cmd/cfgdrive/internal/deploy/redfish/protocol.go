package redfish

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"cfgdrive/internal/diag"
)

// maxMembers bounds a collection, and the pages that list it.
const maxMembers = 1000

// refusal is an answer with an error status.
type refusal struct {
	*diag.Problem
	method string
	status int
	body   string
}

func (r refusal) Unwrap() error { return r.Problem }

// refusedWith reports whether err is an answer with one of the statuses.
func refusedWith(err error, statuses ...int) bool {
	refused, ok := errors.AsType[refusal](err)
	return ok && slices.Contains(statuses, refused.status)
}

// mentions reports whether err is an answer that holds one of the words.
func mentions(err error, words ...string) bool {
	refused, ok := errors.AsType[refusal](err)
	return ok && slices.ContainsFunc(words, func(word string) bool { return strings.Contains(refused.body, word) })
}

func (c *client) refusal(r request, answer reply) refusal {
	var body struct {
		Error struct {
			Message string
			Details []message `json:"@Message.ExtendedInfo"`
		}
	}
	_ = json.Unmarshal(answer.body, &body) // The status alone will do.
	text := fmt.Sprintf("%d %s", answer.status, http.StatusText(answer.status))
	if why := cmp.Or(joinMessages(body.Error.Details), body.Error.Message); why != "" {
		text += ": " + why
	}
	problem := diag.Errorf(c.keys.at, "the BMC answers %s %s with %s", r.method, c.quote(r.link), c.quote(text))
	switch answer.status {
	case http.StatusUnauthorized:
		problem.Fix("check bmc-user, and the password in bmc-pass-file or bmc-pass-env")
	case http.StatusForbidden:
		problem.Fix("the user needs the rights to virtual media and power, and some BMCs need a license for the media")
	}
	return refusal{problem, r.method, answer.status, string(answer.body)}
}

// isPassing reports whether r may be sent again. A change is not, unless the BMC says that it has not made it.
func (c *client) isPassing(r request, err error) bool {
	_, silent := errors.AsType[silence](err)
	failed := silent && c.reached || refusedWith(err, http.StatusInternalServerError, http.StatusBadGateway, http.StatusGatewayTimeout)
	return failed && r.method == http.MethodGet ||
		refusedWith(err, http.StatusServiceUnavailable, http.StatusConflict, http.StatusTooManyRequests) ||
		// iDRAC and iLO say that they are busy with a 400 or 500.
		mentions(err, "SYS518", "InvalidOperationForSystemState", "UnableToModifyDuringSystemPOST")
}

// send repeats a request while the BMC is busy. An error status is a refusal.
func (c *client) send(ctx context.Context, r request) (reply, error) {
	deadline := time.Now().Add(c.pace.busy)
	for pause := c.pace.poll; ; pause = min(2*pause, 16*c.pace.poll) {
		answer, err := c.exchange(ctx, r)
		if err == nil {
			c.reached = true
			if answer.status/100 == 2 {
				return answer, nil
			}
			err = c.refusal(r, answer)
		}
		wait := max(pause, retryAfter(answer))
		if !c.isPassing(r, err) || wait > time.Until(deadline) {
			return answer, err
		}
		if err := sleep(ctx, wait); err != nil {
			return answer, err
		}
	}
}

func retryAfter(answer reply) time.Duration {
	value := answer.header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseInt(value, 10, 32)
	return time.Duration(seconds) * time.Second
}

func sleep(ctx context.Context, wait time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(wait):
		return nil
	}
}

// call is send for a client that has logged in. A session lapses while a node installs, so it is renewed.
func (c *client) call(ctx context.Context, r request) (reply, error) {
	answer, err := c.send(ctx, r)
	if c.token == "" || !refusedWith(err, http.StatusUnauthorized) {
		return answer, err
	}
	if err := c.openSession(ctx); err != nil {
		return reply{}, err
	}
	return c.send(ctx, r)
}

// logIn prefers a session, and gives the address of the BMC's systems.
func (c *client) logIn(ctx context.Context) (systems string, err error) {
	root, err := get[serviceRoot](ctx, c, "/redfish/v1/")
	if c.keys.user != "" && refusedWith(err, http.StatusUnauthorized) {
		c.basic = true
		root, err = get[serviceRoot](ctx, c, "/redfish/v1/")
	}
	systems = cmp.Or(root.Systems.ID, systemsPath)
	if err != nil || c.keys.user == "" {
		return systems, err
	}
	c.sessions = root.Links.Sessions.ID
	c.basic = c.basic || c.sessions == ""
	if c.basic {
		return systems, nil
	}
	return systems, c.openSession(ctx)
}

// openSession falls back on basic login, but never with a password that was refused: BMCs lock an account after a few tries.
func (c *client) openSession(ctx context.Context) error {
	c.token = ""
	c.session = ""
	answer, err := c.send(ctx, newRequest(http.MethodPost, c.sessions, login{c.keys.user, c.keys.password}))
	if refusedWith(err, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented) ||
		mentions(err, "SessionLimitExceeded") {
		c.basic = true
		return nil
	}
	if err != nil {
		return err
	}
	var made link
	_ = json.Unmarshal(answer.body, &made) // It is only a second source for the Location.
	c.session = cmp.Or(location(answer), made.ID)
	c.token = answer.header.Get("X-Auth-Token")
	c.basic = c.token == ""
	if c.token != "" {
		c.secrets = append(c.secrets, c.token)
	}
	return nil
}

// location is a path on this BMC, which may call itself by a name other than ours for it.
func location(answer reply) string {
	address, err := url.Parse(answer.header.Get("Location"))
	if err != nil || address.Path == "" {
		return ""
	}
	return address.RequestURI()
}

func (c *client) logOut(ctx context.Context) error {
	if c.session == "" {
		return nil
	}
	_, err := c.send(ctx, request{method: http.MethodDelete, link: c.session})
	c.session = ""
	if refusedWith(err, http.StatusUnauthorized, http.StatusNotFound) { // It has lapsed.
		return nil
	}
	return err
}

func get[Resource any](ctx context.Context, c *client, link string) (resource Resource, err error) {
	answer, err := c.call(ctx, request{method: http.MethodGet, link: link})
	if err != nil {
		return resource, err
	}
	if err := json.Unmarshal(answer.body, &resource); err != nil {
		return resource, diag.Errorf(c.keys.at, "the answer to GET %s is not Redfish: %s", c.quote(link), c.quote(err.Error()))
	}
	return resource, nil
}

// members lists a collection. One that the BMC does not have is empty.
func (c *client) members(ctx context.Context, page string) (links []string, err error) {
	for pages := 0; page != ""; pages++ {
		listed, err := get[collection](ctx, c, page)
		switch {
		case pages == 0 && refusedWith(err, http.StatusNotFound, http.StatusNotImplemented):
			return nil, nil
		case err != nil:
			return nil, err
		case pages > maxMembers || len(links)+len(listed.Members) > maxMembers:
			return nil, diag.Errorf(c.keys.at, "%s is past the limit of %d members", c.quote(page), maxMembers)
		}
		for _, member := range listed.Members {
			links = append(links, member.ID)
		}
		page = listed.Next
	}
	return links, nil
}

// change sends a request, and waits for the task that the BMC may make of it.
func (c *client) change(ctx context.Context, r request) error {
	answer, err := c.call(ctx, r)
	monitor := location(answer)
	if err != nil || answer.status != http.StatusAccepted || monitor == "" {
		return err
	}
	deadline := time.Now().Add(c.pace.request)
	for {
		var state task
		_ = json.Unmarshal(answer.body, &state) // A monitor's last answer is the action's own, which may be empty.
		wait := max(c.pace.poll, retryAfter(answer))
		switch {
		case state.hasFailed():
			return diag.Errorf(c.keys.at, "the BMC's task for %s has failed: %s",
				c.quote(r.link), c.quote(cmp.Or(joinMessages(state.Messages), state.TaskState)))
		case state.TaskState == "Completed", state.TaskState == "" && answer.status != http.StatusAccepted:
			return nil
		case wait > time.Until(deadline):
			return diag.Errorf(c.keys.at, "the BMC's task for %s has not ended in %v", c.quote(r.link), c.pace.request)
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
		answer, err = c.call(ctx, request{method: http.MethodGet, link: monitor})
		if refusedWith(err, http.StatusNotFound, http.StatusGone) { // It has ended, and the caller looks at the outcome.
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// patch changes a resource under its ETag. Some BMCs accept their weak tag only as a strong one, and some no tag.
func (c *client) patch(ctx context.Context, r request) error {
	current, err := c.call(ctx, request{method: http.MethodGet, link: r.link})
	if err != nil {
		return err
	}
	var resource struct {
		ETag string `json:"@odata.etag"`
	}
	_ = json.Unmarshal(current.body, &resource) // It is only a second source for the header.
	etag := cmp.Or(current.header.Get("ETag"), resource.ETag)
	for _, form := range slices.Compact([]string{etag, strings.TrimPrefix(etag, "W/"), "*", ""}) {
		r.etag = form
		err = c.change(ctx, r)
		if !refusedWith(err, http.StatusPreconditionFailed, http.StatusPreconditionRequired) {
			break
		}
	}
	return err
}

// await asks until something holds. It reports false if patience runs out first.
func (c *client) await(ctx context.Context, patience time.Duration, holds func() (bool, error)) (bool, error) {
	deadline := time.Now().Add(patience)
	for {
		if ok, err := holds(); ok || err != nil || time.Now().After(deadline) {
			return ok, err
		}
		if err := sleep(ctx, c.pace.poll); err != nil {
			return false, err
		}
	}
}
