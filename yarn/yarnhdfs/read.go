package yarnhdfs

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/colinmarc/hdfs/v2"
)

// Open opens a file for reading, from the nearest replica of each block. Reads
// fail once ctx has ended. The result is for one goroutine at a time.
func (f *FS) Open(ctx context.Context, name string) (io.ReadSeekCloser, error) {
	c, err := f.connect(ctx, name)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	file, err := c.Open(c.path)
	if err == nil {
		err = checkReadable(file.Stat())
	}
	if err != nil {
		defer c.close()
		return nil, c.explain("open", err)
	}
	return &reader{client: c, file: file}, nil
}

// checkReadable refuses the files whose stored bytes are not their content.
func checkReadable(info fs.FileInfo) error {
	status, _ := info.Sys().(*hdfs.FileStatus)
	switch {
	case info.IsDir():
		return errors.New("it is a folder; name the files in it")
	case status.GetEcPolicy() != nil:
		return errors.New("it is erasure-coded, which is not supported; copy it to a replicated folder")
	case status.GetFileEncryptionInfo() != nil:
		return errors.New("it is in an encryption zone, which is not supported")
	}
	return nil
}

type reader struct {
	client *client
	file   *hdfs.FileReader
	offset int64
	closed bool
}

func (r *reader) Read(b []byte) (int, error) {
	if err := r.client.ctx.Err(); err != nil {
		return 0, r.client.explain("read", err)
	}
	if r.offset >= r.file.Stat().Size() {
		return 0, io.EOF
	}
	n, err := r.file.Read(b)
	if n == 0 && err != nil && !errors.As(err, new(*relayedError)) {
		// A DataNode hangs up on a slow reader, and the library tries each only once.
		n, err = r.file.Read(b)
	}
	r.offset += int64(n)
	return n, r.client.explain("read", err)
}

func (r *reader) Seek(offset int64, whence int) (int64, error) {
	size := r.file.Stat().Size()
	switch whence {
	case io.SeekStart:
	case io.SeekCurrent:
		offset += r.offset
	case io.SeekEnd:
		offset += size
	default:
		return 0, r.client.explain("seek", fs.ErrInvalid)
	}
	// The library redials even to stay where it is, and refuses to go past the end.
	if offset != r.offset {
		if _, err := r.file.Seek(min(offset, size), io.SeekStart); err != nil {
			return 0, r.client.explain("seek", err)
		}
	}
	r.offset = offset
	return offset, nil
}

func (r *reader) Close() error {
	if r.closed {
		return pathError("close", r.client.name, fs.ErrClosed)
	}
	r.closed = true
	defer r.client.close()
	return r.client.explain("close", r.file.Close())
}
