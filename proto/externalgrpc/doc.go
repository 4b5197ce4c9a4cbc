// Package externalgrpc is the wire contract between cluster-autoscaler and a
// provider, for every autoscaler release since 1.30. Its code is generated
// from externalgrpc.proto by ../generate.sh.
package externalgrpc
