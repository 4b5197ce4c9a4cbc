// Package conformance holds the tests that every cloud passes: one suite for
// its drivers, and one for its cleanup adapters and hooks. They check what the
// core relies on, through the real SDK and against the cloud's simulator.
//
// A cloud joins by a line in clouds_test.go.
package conformance
