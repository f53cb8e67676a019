package yarn_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
)

func TestOnlyWorkersThatNameTheProgramFetchIt(t *testing.T) {
	onCluster(t, yarntest.Options{}, func(t *testing.T, r rig) {
		_, master := r.unmanaged(t, yarn.Application{Master: yarn.Self(), Files: oneFile(t)})
		self := yarn.Self("worker").Command
		for _, c := range []struct {
			process yarn.Process
			want    []string
		}{
			{yarn.Process{Command: []string{"true"}}, []string{"note"}},
			{yarn.Self("worker"), []string{"spindle-app", "note"}},
			{yarn.Process{Command: append([]string{"nice"}, self...)}, []string{"spindle-app", "note"}},
			{yarn.Process{Script: `"$ME" worker`, Env: map[string]string{"ME": self[0]}}, []string{"spindle-app", "note"}},
		} {
			launch, err := master.LaunchContext(c.process)
			require.NoError(t, err)
			var names []string
			for _, resource := range launch.LocalResources {
				names = append(names, resource.GetKey())
			}
			assert.Equal(t, c.want, names)
		}
	})
}
