package yarnhdfs

import (
	"errors"
	"time"

	"github.com/spindle-yarn/spindle/internal/conf"
)

const stagingKey = "spindle.staging.dir"

// settings are the site's choices for an HDFS client.
type settings struct {
	homes       string // the folder of users' homes
	staging     string
	useHostname bool          // to reach a DataNode, in place of its IP address
	silence     time.Duration // after which a DataNode is given up; 0 for never
	blockSize   int64         // 0 for the NameNode's
	replication int           // likewise
}

func readSettings(c *conf.Config) (s settings, _ error) {
	var errs [6]error
	s.homes, errs[0] = c.Text("dfs.user.home.dir.prefix", "/user")
	s.staging, errs[1] = c.Text(stagingKey, ".spindle")
	s.useHostname, errs[2] = c.Bool("dfs.client.use.datanode.hostname", false)
	s.silence, errs[3] = c.Duration("dfs.client.socket-timeout", time.Minute, time.Millisecond)
	s.blockSize, errs[4] = c.Bytes("dfs.blocksize", 0)
	s.replication, errs[5] = c.Int("dfs.replication", 0)
	return s, errors.Join(errs[:]...)
}
