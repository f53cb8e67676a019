// Command strategy scores a placement strategy of your own, [Greedy], beside the library's. It needs no cluster.
//
//	go run ./examples/strategy
//	go test ./examples/strategy
//
// A master would use it by setting the Strategy of its allocator.Profile.
package main

import (
	"fmt"
	"log"

	"github.com/spindle-yarn/spindle/placement"
	"github.com/spindle-yarn/spindle/placement/placementtest"
)

// nightly describes a job: 300 blocks on a cluster of 400 hosts, read by containers of two slots.
func nightly() placementtest.Workload {
	return placementtest.Workload{Name: "nightly", Hosts: 400, Tasks: placementtest.Scatter(300, 400), Slots: 2}
}

func main() {
	table := placementtest.Compare(nightly(), Greedy{}, placement.Proportional{}, placement.ReplicaAware{})
	if table.Err != nil {
		log.Fatal(table.Err)
	}
	fmt.Print(table)
}
