package main

import (
	"context"
	"encoding/gob"
	"fmt"
	"log"
	"net"
	"os"

	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarnhdfs"
)

// hello is a worker's first message. The master then sends an order, and the worker a count, in turn.
type hello struct {
	Container yarn.ContainerID
	Host      string
}

type order struct {
	Pattern, Path  string
	Offset, Length int64
}

// runWorker serves the master, and its successors, until YARN ends the container.
func runWorker(ctx context.Context, _ []string) error {
	session, err := yarn.NewSession(ctx, yarn.SessionOptions{})
	if err != nil {
		return err
	}
	defer session.Close()
	files, err := yarnhdfs.New(session)
	if err != nil {
		return err
	}
	defer files.Close()
	for {
		conn, err := session.DialMaster(ctx)
		if err != nil {
			return err
		}
		if err := work(ctx, conn, hello{session.Container(), os.Getenv("NM_HOST")}, files); err != nil {
			return err
		}
		log.Print("lost the master; looking for it again")
	}
}

// work returns nil when the connection ends, and an error when a block cannot be read.
func work(ctx context.Context, conn net.Conn, me hello, files *yarnhdfs.FS) error {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	in, out := gob.NewDecoder(conn), gob.NewEncoder(conn)
	for sent := out.Encode(me); sent == nil; {
		var o order
		if in.Decode(&o) != nil {
			break
		}
		count, err := o.count(ctx, files)
		if err != nil {
			return fmt.Errorf("scanning %s from byte %d: %w", o.Path, o.Offset, err)
		}
		sent = out.Encode(count)
	}
	return nil
}

func (o order) count(ctx context.Context, files *yarnhdfs.FS) (int64, error) {
	pattern, err := compile(o.Pattern)
	if err != nil {
		return 0, err
	}
	f, err := files.Open(ctx, o.Path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return countLines(f, o.Offset, o.Length, pattern)
}
