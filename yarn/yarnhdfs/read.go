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
	if f.local != nil {
		return f.local.Open(ctx, name)
	}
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

// piece is the most that the library is asked for at once. It is less than the
// 512 bytes that a checksum covers, because only then does the library check
// bytes before it hands them over: a larger read returns bad ones with no error.
const piece = 256

func (r *reader) Read(b []byte) (int, error) {
	if err := r.client.ctx.Err(); err != nil {
		return 0, r.client.explain("read", err)
	}
	if r.offset >= r.file.Stat().Size() {
		return 0, io.EOF
	}
	b = b[:min(int64(len(b)), r.file.Stat().Size()-r.offset)]
	for filled := 0; filled < len(b); {
		next := b[filled:min(len(b), filled+piece)]
		n, err := r.file.Read(next)
		if n == 0 && err != nil && !errors.As(err, new(*relayedError)) {
			// A DataNode hangs up on a slow reader, and the library tries each only once.
			n, err = r.file.Read(next)
		}
		filled, r.offset = filled+n, r.offset+int64(n)
		if err != nil {
			return filled, r.client.explain("read", err)
		}
	}
	return len(b), nil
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
	if offset != r.offset {
		// This drops the connection. If the library skipped along it instead, it would
		// lose count, and resume at the wrong place should the DataNode then fail.
		_, _ = r.file.Seek(0, io.SeekCurrent)
		// It refuses to go past the end.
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
