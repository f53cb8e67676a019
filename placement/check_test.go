package placement_test

import (
	"testing"

	"github.com/spindle-yarn/spindle/placement"
	"github.com/spindle-yarn/spindle/placement/placementtest"
)

func TestOurStrategiesKeepTheInvariants(t *testing.T) {
	placementtest.Check(t, func() placement.ReplicaAware { return placement.ReplicaAware{} })
	placementtest.Check(t, func() placement.Proportional { return placement.Proportional{} })
}
