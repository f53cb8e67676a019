package conf

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// config makes a Config of KEY=VALUE words, in which "rm." is short for the ResourceManager's prefix.
func config(words string) *Config {
	c := new(Config)
	for word := range strings.FieldsSeq(words) {
		key, value, _ := strings.Cut(word, "=")
		c.Set(strings.Replace(key, "rm.", rmPrefix, 1), value)
	}
	return c
}

func TestAnExplicitAddressBeatsTheHostNameForEachIDAndService(t *testing.T) {
	c := config(`rm.ha.enabled=true rm.ha.rm-ids=rm1,rm2 rm.hostname=ignored
		rm.hostname.rm1=a rm.hostname.rm2=b rm.scheduler.address.rm2=other:9030 rm.webapp.address.rm1=web:80`)
	servers, err := c.ResourceManagers(SchedulerService)
	require.NoError(t, err)
	assert.Equal(t, []Server{{"rm1", "a:8030"}, {"rm2", "other:9030"}}, servers)
	servers, err = c.ResourceManagers(ClientService)
	require.NoError(t, err)
	assert.Equal(t, []Server{{"rm1", "a:8032"}, {"rm2", "b:8032"}}, servers)

	urls, err := c.ResourceManagerURLs()
	require.NoError(t, err)
	assert.Equal(t, []string{"http://web:80", "http://b:8088"}, urls)
	c.Set("yarn.http.policy", "HTTPS_ONLY")
	urls, err = c.ResourceManagerURLs()
	require.NoError(t, err)
	assert.Equal(t, []string{"https://a:8090", "https://b:8090"}, urls)
}

func TestSpellingsOfOneResourceManagersAddress(t *testing.T) {
	for words, want := range map[string]string{
		"rm.hostname=a":   "a:8032",
		"rm.hostname=::1": "[::1]:8032",
		"rm.hostname=a rm.ha.rm-ids=x,y rm.hostname.x=b":              "a:8032",
		"rm.hostname=a rm.address=${yarn.resourcemanager.hostname}:1": "a:1",
		"rm.hostname=0.0.0.0 rm.address=b":                            "b:8032",
		"rm.address=http://b:1/":                                      "b:1",
		"rm.address=[::1]:1":                                          "[::1]:1",
	} {
		servers, err := config(words).ResourceManagers(ClientService)
		require.NoError(t, err, words)
		assert.Equal(t, []Server{{Addr: want}}, servers, words)
	}
}

func TestNoResourceManagerAddressIsEverGuessed(t *testing.T) {
	for words, want := range map[string]string{
		"":                                     "set yarn.resourcemanager.hostname or yarn.resourcemanager.address",
		"rm.hostname=0.0.0.0":                  "an address to listen on",
		"rm.address=[::]:8032":                 "an address to listen on",
		"rm.address=:8032":                     "write one host",
		"rm.hostname=a,b":                      "write one host",
		"rm.address=a:http":                    "write one host",
		"rm.address=a:0":                       "use a port from 1",
		"rm.hostname=a:8032":                   "a host name alone",
		"rm.address=${host}:8032":              "define the variable",
		"rm.ha.enabled=yes":                    "true or false",
		"rm.ha.enabled=true":                   "list the ResourceManagers in yarn.resourcemanager.ha.rm-ids",
		"rm.ha.enabled=true rm.ha.rm-ids=left": "set yarn.resourcemanager.hostname.left or",
	} {
		_, err := config(words).ResourceManagers(ClientService)
		assert.ErrorContains(t, err, want, words)
	}
}

const nameservices = `dfs.nameservices=pair,single,broken dfs.namenode.rpc-address.single=c:9000
	dfs.ha.namenodes.pair=x,y dfs.namenode.rpc-address.pair.x=a:1 dfs.namenode.rpc-address.pair.y=b dfs.ha.namenodes.broken=x `

func TestNameNodesFollowTheDefaultFileSystemAndNameservices(t *testing.T) {
	pair := Namespace{Authority: "pair", HA: true, Servers: []Server{{"x", "a:1"}, {"y", "b:8020"}}}
	one := func(addr string) Namespace { return Namespace{Authority: addr, Servers: []Server{{Addr: addr}}} }
	for _, tc := range []struct {
		defaultFS, authority string
		want                 Namespace
	}{
		{"hdfs://nn", "", one("nn:8020")},
		{"HDFS://nn:9000/", "", one("nn:9000")},
		{"nn:9000", "", one("nn:9000")},
		{"hdfs://pair", "", pair},
		{"hdfs://pair:8020", "", pair},
		{"hdfs://pair", "single", one("c:9000")},
		{"hdfs://pair", "other:1", one("other:1")},
		{"s3a://bucket", "pair", pair},
	} {
		got, err := config(nameservices + "fs.defaultFS=" + tc.defaultFS).NameNodes(tc.authority)
		require.NoError(t, err, tc)
		assert.Equal(t, tc.want, got, tc)
	}
}

func TestNoNameNodeAddressIsEverGuessed(t *testing.T) {
	for defaultFS, want := range map[string]string{
		"":                    "file://, which names no NameNode",
		"viewfs://all":        "viewfs://all, which names no NameNode",
		"hdfs:///":            "names no NameNode",
		"/data":               "set it to a URL",
		"hdfs://${host}":      "set it to a URL",
		"hdfs://0.0.0.0:9000": "an address to listen on",
		"hdfs://broken":       "set dfs.namenode.rpc-address.broken.x",
	} {
		_, err := config(nameservices + "fs.defaultFS=" + defaultFS).NameNodes("")
		assert.ErrorContains(t, err, want, defaultFS)
	}
}
