// Package nodegroups owns node groups: which instances they have, which
// machine a node is, and the way from an accepted request to a changed cloud.
//
// A [Provider] answers reads from memory. It validates a change, journals it
// and returns; each group's loop then carries it out through a [Driver].
// Deciding is apart from doing: the methods of a turn are pure functions of
// the journal, the last observation and the time.
//
// To follow one deletion, read request.go, plan.go, loop.go and absorb.go, and
// then package cleanup.
package nodegroups
