package yarnhdfs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

// Create creates a file and the folders above it, or replaces the file that is
// there. What is written is safe only once Close has returned nil. Writes fail
// once ctx has ended. The result is for one goroutine at a time.
func (f *FS) Create(ctx context.Context, name string) (io.WriteCloser, error) {
	return f.create(ctx, name, true)
}

func (f *FS) create(ctx context.Context, name string, parents bool) (io.WriteCloser, error) {
	c, err := f.connect(ctx, name)
	if err != nil {
		return nil, pathError("create", name, err)
	}
	file, err := c.create()
	switch {
	case errors.Is(err, fs.ErrNotExist) && parents:
		if err = c.explain("create", c.MkdirAll(path.Dir(c.path), 0o755)); err == nil {
			file, err = c.create()
		}
	case errors.Is(err, fs.ErrExist):
		if info, statErr := c.Stat(c.path); statErr == nil && !info.IsDir() {
			if err = c.explain("create", c.Remove(c.path)); err == nil {
				file, err = c.create()
			}
		}
	}
	if err != nil {
		c.close()
		return nil, err
	}
	c.writing.Store(true)
	return &writer{client: c, file: file}, nil
}

func (c *client) create() (*hdfs.FileWriter, error) {
	defaults, err := c.ServerDefaults() // which the library would fetch for the first block anyway
	if err != nil {
		return nil, c.explain("create", err)
	}
	s := c.fs.settings
	file, err := c.CreateFile(c.path, cmp.Or(s.replication, defaults.Replication), cmp.Or(s.blockSize, defaults.BlockSize), 0o644)
	return file, c.explain("create", err)
}

type writer struct {
	client *client
	file   *hdfs.FileWriter
	err    error // the first failure, after which the file has a hole
	closed bool
}

func (w *writer) Write(b []byte) (int, error) {
	written := 0
	for w.err == nil && written < len(b) {
		// The library copies whatever it is given before it sends any.
		n, err := w.file.Write(b[written:min(len(b), written+1<<20)])
		if hidden := w.client.writeErr.Load(); hidden != nil {
			n, err = 0, *hidden
		}
		written += n
		w.err = w.client.explain("write", cmp.Or(err, w.client.ctx.Err()))
	}
	return written, w.err
}

func (w *writer) Close() error {
	if w.closed {
		return w.err
	}
	defer w.client.close()
	if w.err != nil {
		w.client.release() // so that the NameNode is not told that the file is complete
	}
	err := w.file.Close()
	// The NameNode completes a file once a DataNode has reported its last block.
	for start := time.Now(); hdfs.IsErrReplicating(err) && time.Since(start) < time.Minute; err = w.file.Close() {
		select {
		case <-time.After(2*time.Millisecond + time.Since(start)/4):
		case <-w.client.ctx.Done():
		}
	}
	err = cmp.Or(w.err, w.client.explain("close", err))
	w.closed, w.err = true, pathError("write", w.client.name, fs.ErrClosed)
	return err
}
