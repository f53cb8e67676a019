package yarn_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/yarn"
)

// Each folder's want.json records what the Configuration class of Hadoop 3.4.2
// made of the site files beside it.
func TestConfigGivesHadoopsAnswers(t *testing.T) {
	entries, err := os.ReadDir("testdata/conf")
	require.NoError(t, err)
	require.NotEmpty(t, entries)
	for _, entry := range entries {
		t.Run(entry.Name(), func(t *testing.T) {
			dir := filepath.Join("testdata/conf", entry.Name())
			data, err := os.ReadFile(filepath.Join(dir, "want.json"))
			require.NoError(t, err)
			var want struct {
				Values map[string]*string
				Error  bool
			}
			require.NoError(t, json.Unmarshal(data, &want))

			config, err := yarn.LoadConfigDir(dir)
			if want.Error {
				if err == nil {
					for _, key := range config.Keys() {
						_, getErr := config.Get(key)
						err = errors.Join(err, getErr)
					}
				}
				require.Error(t, err)
				return
			}
			require.NoError(t, err)
			require.NotEmpty(t, want.Values)
			for key, value := range want.Values {
				got, ok, err := config.Lookup(key)
				require.NoError(t, err)
				if assert.Equal(t, value != nil, ok, "whether %s is set", key) && ok {
					assert.Equal(t, *value, got, key)
				}
			}
		})
	}
}

func TestLoadConfigFollowsTheEnvironment(t *testing.T) {
	t.Setenv("HADOOP_CONF_DIR", "")
	t.Setenv("HADOOP_HOME", "")
	_, err := yarn.LoadConfig()
	require.ErrorIs(t, err, yarn.ErrNoConfig)

	t.Setenv("HADOOP_CONF_DIR", "testdata/conf/include")
	config, err := yarn.LoadConfig()
	require.NoError(t, err)
	assert.Equal(t, []string{"o", "yarn.resourcemanager.hostname"}, config.Keys())
}

func TestPrintingAConfigShowsNoValue(t *testing.T) {
	config := yarn.NewConfig(map[string]string{"ssl.password": "hunter2"})
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v %v %#v", config, config, config, *config, *config), "hunter2")
}

func ExampleConfig() {
	config := yarn.NewConfig(map[string]string{
		"yarn.resourcemanager.address": "${yarn.resourcemanager.hostname}:8032",
	})
	config.Set("yarn.resourcemanager.hostname", "rm.example.test")

	fmt.Println(config.Get("yarn.resourcemanager.address"))
	fmt.Println(config.Raw("yarn.resourcemanager.address"))
	// Output:
	// rm.example.test:8032 <nil>
	// ${yarn.resourcemanager.hostname}:8032 true
}
