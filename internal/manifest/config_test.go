package manifest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/conf"
)

func TestSecretIsFoundHoweverItIsReferredTo(t *testing.T) {
	t.Setenv("API_TOKEN", "hunter2")
	for _, value := range []string{
		"${db.live.password}", "${alias}", "${db.${stage}.password}", "${env.API_TOKEN}", "${env.API_TOKEN:-none}", "${env.API_TOKEN-none}",
	} {
		c := conf.New(map[string]string{
			"job.url": value, "spindle.other": value, "stage": "live", "alias": "x${db.live.password}", "db.live.password": "hunter2",
		})
		_, err := SelectConfig(c, []string{"job."})
		require.ErrorContains(t, err, "job.url looks like a secret", value)
		selected, err := SelectConfig(c, nil)
		require.NoError(t, err)
		require.Empty(t, selected, value)
	}
}
