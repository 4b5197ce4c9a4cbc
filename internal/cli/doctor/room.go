package doctor

import "fmt"

// checkRoom assumes that each new node takes one more place. It says that there
// is room only if sayOK is set, lest that pass for a clean bill of health.
func (e *exam) checkRoom(check string, used, limit, growth int, sayOK bool, fix string) {
	usage := fmt.Sprintf("%d of %d places are taken", used, limit)
	switch {
	case limit > 0 && used >= limit:
		e.fail(check, usage+", so the next node gets none", fix)
	case limit > 0 && used+growth > limit:
		e.warn(check, fmt.Sprintf("%s, and the groups may add %d nodes", usage, growth), fix)
	case !sayOK:
	case limit == 0:
		e.pass(check, fmt.Sprintf("%d places are taken, and the cloud states no limit", used))
	default:
		e.pass(check, usage)
	}
}
