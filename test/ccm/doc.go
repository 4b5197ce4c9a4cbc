// Package ccm tests tidyscale beside a cloud controller manager (CCM).
//
// Each scenario is written once and runs on two back ends. "memory" has the
// engine, internal/sim/ccm and simulated time. "real" needs the tag e2e, and has
// a real API server, the built binary, the cloud's real CCM and the real
// autoscaler; package stage says where it finds them. The cloud is a simulator
// on both.
//
//	go test ./test/ccm
//	go test -tags e2e -v -run '/linode/real' ./test/ccm
package ccm
