// Package nodegroups owns node groups: which instances they have, which
// machine a node is, and the way from an accepted request to a changed cloud.
//
// A [Provider] answers reads from memory. It validates a change, journals it
// and returns; each group's loop then carries it out through a [Driver].
// Deciding is apart from doing: a turn edits the journal from the last
// observation, the time and cleanup's progress, and makes no request.
//
// To follow one deletion, read delete.go, plan.go and gone.go, and then package
// cleanup. loop.go runs them.
package nodegroups
