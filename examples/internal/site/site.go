// Package site is what the examples need to run with or without Hadoop, and their common command line. A program for a
// real cluster alone needs none of it: it calls yarnhdfs.Connect.
package site

import (
	"context"
	"errors"
	"io"
	"log"

	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarnhdfs"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
)

// Connect returns a client of the configured cluster. With no configuration it says so, and starts an embedded cluster
// with the given options. Call disconnect when done.
func Connect(ctx context.Context, embedded yarntest.Options) (client *yarn.Client, disconnect func(), err error) {
	client, err = yarnhdfs.Connect(ctx)
	if !errors.Is(err, yarn.ErrNoConfig) {
		return client, func() { _ = client.Close() }, err
	}
	log.Print("no Hadoop configuration found (HADOOP_CONF_DIR, HADOOP_HOME): using an embedded cluster")
	cluster, err := yarntest.Start(embedded)
	if err != nil {
		return nil, nil, err
	}
	return cluster.Client(), func() { _ = cluster.Close() }, nil
}

// WriteFile creates or replaces a file.
func WriteFile(ctx context.Context, files *yarnhdfs.FS, path string, data []byte) error {
	w, err := files.Create(ctx, path)
	if err != nil {
		return err
	}
	_, err = w.Write(data)
	return errors.Join(err, w.Close())
}

// ReadFile returns a file's content.
func ReadFile(ctx context.Context, files *yarnhdfs.FS, path string) ([]byte, error) {
	r, err := files.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}
