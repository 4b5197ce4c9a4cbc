package heat

import (
	"slices"
	"strings"

	"github.com/tidyscale/tidyscale/internal/cloudapi/retry"
	"github.com/tidyscale/tidyscale/nodegroups"
)

// Status is the state of a stack, a resource or a Magnum record, such as
// UPDATE_IN_PROGRESS.
type Status string

// InProgress reports whether the action is still running.
func (s Status) InProgress() bool { return strings.HasSuffix(string(s), "_IN_PROGRESS") }

// Failed reports whether the action has failed.
func (s Status) Failed() bool { return strings.HasSuffix(string(s), "_FAILED") }

// Action is the part before the outcome, such as UPDATE.
func (s Status) Action() string {
	action, _, _ := strings.Cut(string(s), "_")
	return action
}

// failure classifies one of Heat's reasons, which exist only as text.
func failure(reason string) *nodegroups.Failure {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(reason), phrase) })
	}
	f := &nodegroups.Failure{Code: "HeatFailed", Message: brief(reason)}
	switch {
	case says("quota exceeded", "overquota", "overlimit", "limitexceeded", "exceedsavailablequota"):
		f.Code, f.OutOfResources = "QuotaExceeded", true
	case says("no valid host"):
		f.Code, f.OutOfResources = "NoValidHost", true
	case says("no more ip addresses"):
		f.Code, f.OutOfResources = "NoFreeAddress", true
	}
	return f
}

// brief makes one short line of a reason, which can hold a whole traceback.
func brief(reason string) string { return retry.Brief(strings.Join(strings.Fields(reason), " ")) }
