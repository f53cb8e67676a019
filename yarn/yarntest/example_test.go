//go:build unix

package yarntest_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"google.golang.org/protobuf/proto"

	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
)

// A master that exits without unregistering has failed, whatever its status.
func ExampleStart() {
	cluster, err := yarntest.Start(yarntest.Options{Nodes: []yarntest.Node{{Host: "only"}}})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	ctx := context.Background()
	app, err := cluster.Client().Submit(ctx, yarn.Application{Master: yarn.Process{Script: "echo on $NM_HOST"}, Attempts: 1})
	if err != nil {
		log.Print(err)
		return
	}
	report, _ := app.Wait(ctx)
	fmt.Print(report.State, " ", cluster.Log(cluster.Containers()[0].ID, "stdout"))
	// Output: FAILED on only.localhost
}

func ExampleCluster_Intercept() {
	cluster, err := yarntest.Start(yarntest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()

	cluster.Intercept(func(_ context.Context, call *yarntest.Call) (proto.Message, error) {
		if call.Method == "getClusterNodes" {
			return nil, &yarn.Error{Class: "org.apache.hadoop.security.AccessControlException", Message: "not today"}
		}
		return call.Serve()
	})
	_, err = cluster.Client().Nodes(context.Background())
	fmt.Println(errors.Is(err, yarn.ErrAccessDenied))
	// Output: true
}
