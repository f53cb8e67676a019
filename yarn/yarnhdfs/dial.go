package yarnhdfs

import (
	"context"
	"net"

	"github.com/colinmarc/hdfs/v2"
)

// options has the HDFS library make no connection of its own. It is given no
// Kerberos client, with which it would send its requests in clear.
func (c *client) options() hdfs.ClientOptions {
	return hdfs.ClientOptions{
		Addresses:           []string{"session"},
		User:                c.fs.session.User(),
		UseDatanodeHostname: c.fs.settings.useHostname,
		NamenodeDialFunc: func(context.Context, string, string) (net.Conn, error) {
			return &relay{call: c.callNameNode}, nil
		},
		DatanodeDialFunc: func(_ context.Context, network, addr string) (net.Conn, error) {
			conn, err := c.fs.session.Dial(c.ctx, network, addr)
			if err != nil {
				return nil, err
			}
			return c.guard(conn), nil
		},
	}
}
