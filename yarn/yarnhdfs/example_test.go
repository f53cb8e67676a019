package yarnhdfs_test

import (
	"context"
	"fmt"
	"log"

	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarnhdfs"
)

// A master learns where a file's blocks are, so as to ask for containers there.
func ExampleFS_Blocks() {
	list := func(ctx context.Context) error {
		session, err := yarn.NewSession(ctx, yarn.SessionOptions{})
		if err != nil {
			return err
		}
		defer session.Close()
		hdfs, err := yarnhdfs.New(session)
		if err != nil {
			return err
		}
		blocks, err := hdfs.Blocks(ctx, "/data/events.log")
		for _, b := range blocks {
			fmt.Println(b.Offset, b.Length, b.Hosts)
		}
		return err
	}
	if err := list(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// A staging folder's URL names the nameservice, so that it outlives a failover.
func ExampleFS_Folder() {
	config := yarn.NewConfig(map[string]string{
		"fs.defaultFS":                         "hdfs://warehouse",
		"dfs.ha.namenodes.warehouse":           "a,b",
		"dfs.namenode.rpc-address.warehouse.a": "nn1.example.test",
		"dfs.namenode.rpc-address.warehouse.b": "nn2.example.test",
	})
	session, err := yarn.NewSession(context.Background(), yarn.SessionOptions{Config: config, User: "etl"})
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()
	hdfs, err := yarnhdfs.New(session)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(hdfs.Folder("application_1700000000000_0007"))
	// Output: hdfs://warehouse/user/etl/.spindle/application_1700000000000_0007 <nil>
}
