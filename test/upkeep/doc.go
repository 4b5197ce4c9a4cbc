// Package upkeep tests, on every simulated cloud, what keeps routes and load
// balancers right whoever removed the node: departures from outside, the sweep,
// the guard and webhooks. Each is shown broken when off and healed when on.
package upkeep
