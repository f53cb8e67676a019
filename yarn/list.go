package yarn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/yarnpb"
)

// Filter selects applications. One must pass every field that is set.
type Filter struct {
	AnyTags []string // it has at least one of these
	AllTags []string // it has every one of these
	Users   []string
	Queues  []string // by full path, such as root.batch.nightly, or by its end
	States  []State
}

// List returns the applications that pass f, oldest first. Those that have ended
// are included for as long as the ResourceManager remembers them.
func (c *Client) List(ctx context.Context, f Filter) ([]Report, error) {
	anyTags, allTags := normalTags(f.AnyTags), normalTags(f.AllTags)
	if len(f.AnyTags) > 0 && len(anyTags) == 0 || len(f.AllTags) > 0 && len(allTags) == 0 {
		return nil, errors.New("the filter's tags are all blank; name one, or leave them out")
	}
	// The ResourceManager knows only "any", so the rest is done here.
	request := yarnpb.GetApplicationsRequest{Users: f.Users, ApplicationTags: anyTags}
	if len(anyTags) == 0 {
		request.ApplicationTags = allTags
	}
	for _, state := range f.States {
		number, ok := yarnpb.YarnApplicationState_value[strings.ToUpper(string(state))]
		if !ok {
			return nil, fmt.Errorf("%q is not an application state, such as %s", state, StateRunning)
		}
		request.ApplicationStates = append(request.ApplicationStates, yarnpb.YarnApplicationState(number))
	}
	var reply yarnpb.GetApplicationsResponse
	if err := c.call(ctx, "getApplications", &request, &reply); err != nil {
		return nil, fmt.Errorf("list applications: %w", err)
	}
	var reports []Report
	for _, p := range reply.Applications {
		r := c.report(p)
		lacksTag := slices.ContainsFunc(allTags, func(tag string) bool { return !slices.Contains(r.Tags, tag) })
		inQueue := slices.ContainsFunc(f.Queues, func(q string) bool {
			return strings.HasSuffix("."+r.Queue, "."+q) || q == "root."+r.Queue // older releases report the leaf alone
		})
		if !lacksTag && (inQueue || len(f.Queues) == 0) {
			reports = append(reports, r)
		}
	}
	slices.SortFunc(reports, func(a, b Report) int {
		return cmp.Or(cmp.Compare(a.ID.ClusterTimestamp, b.ID.ClusterTimestamp), cmp.Compare(a.ID.Sequence, b.ID.Sequence))
	})
	return reports, nil
}

// KillTagged kills every live application that has all of the given tags, of
// which there must be at least one, and none blank. It carries on past one that
// it cannot kill, and returns those that it did.
func (c *Client) KillTagged(ctx context.Context, tags ...string) ([]ApplicationID, error) {
	for tag := range strings.SplitSeq(strings.Join(tags, ","), ",") {
		if strings.TrimSpace(tag) == "" { // perhaps an unset variable
			return nil, errors.New("a tag is blank or none was given, which would widen the match, at worst to every application; name each one")
		}
	}
	reports, err := c.List(ctx, Filter{AllTags: tags, States: []State{StateNew, StateNewSaving, StateSubmitted, StateAccepted, StateRunning}})
	var killed []ApplicationID
	for _, r := range reports {
		if killErr := c.attached(r).Kill(ctx); killErr != nil {
			err = errors.Join(err, killErr)
		} else {
			killed = append(killed, r.ID)
		}
	}
	return killed, err
}
