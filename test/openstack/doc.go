// Package openstack holds one suite of scenarios with two back ends. Plain
// `go test` runs it on the simulator. With the build tag openstack it runs on
// the real services that the scripts in lab start: see `make test-openstack`.
// Where the two disagree, the simulator is wrong.
package openstack
