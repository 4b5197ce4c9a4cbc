// Package cleanup removes what points at a departed machine, and nothing else.
//
// A [Cleaner] journals each departure's footprint and takes it through every
// [Hook]: before the machine goes, as soon as it is gone, and once more later.
// The rules for routes and load-balancer backends are here and hold for every
// cloud; a subpackage adapts one cloud's API as a [Cloud].
//
// To follow one departure, read pass.go and routes.go. track.go is where it
// comes in, and gate.go how it holds up a node group.
package cleanup
