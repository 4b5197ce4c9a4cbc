// Package cleanup removes what points at a departed machine, and nothing else.
//
// A departure is a machine that is being deleted or has gone, whoever removed
// it. A [Cleaner] journals each one with its addresses, and takes it through
// every [Hook]: before the machine goes, as soon as it is gone, and once more
// later.
//
//   - departure.go has the phases, and the switch that chooses a hook's next step.
//   - backends.go and routes.go say what may be removed, alike for every cloud.
//   - gate.go says how long a node group waits for all this.
//   - node_watch.go notices the machines that something else removes.
//
// A subpackage adapts one cloud's API as a [Cloud].
package cleanup
