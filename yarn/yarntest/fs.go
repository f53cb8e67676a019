package yarntest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/yarn"
)

// layoutKey is the property that leads a container to its cluster's layout.
const layoutKey = "spindle.yarntest.layout"

// maxBlocks bounds what Blocks returns, as HDFS bounds a file.
const maxBlocks = 1 << 20

// FS is this machine's file system, made to look like HDFS: a file is split
// into blocks, each with replicas on some of the nodes that the cluster started
// with. It has the methods of yarnhdfs.FS, and is a [yarn.Stager].
//
// A path may be a file: URL. A relative one starts at the folder in which the
// cluster was started, also inside a container.
type FS struct{ layout layout }

type layout struct {
	Hosts         []string
	BlockSize     int64
	Replicas      int
	Seed          uint64
	Home, Staging string
}

func (c *Cluster) layoutPath() string { return filepath.Join(c.dir, "layout.json") }

func (c *Cluster) newFS() (*FS, error) {
	if c.opts.BlockSize < 0 {
		return nil, fmt.Errorf("Options.BlockSize is %d; it cannot be negative", c.opts.BlockSize)
	}
	home, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	l := layout{
		BlockSize: cmp.Or(c.opts.BlockSize, 128<<20), Replicas: min(c.set.replicas, len(c.nodes)), Seed: c.opts.Seed,
		Home: home, Staging: filepath.Join(c.dir, "staging"),
	}
	for _, n := range c.nodes {
		l.Hosts = append(l.Hosts, n.Host)
	}
	text, err := json.Marshal(l)
	if err != nil {
		return nil, err
	}
	return &FS{l}, os.WriteFile(c.layoutPath(), text, 0o600)
}

// ErrOtherCluster is what [OpenFS] returns for a session with a real cluster.
var ErrOtherCluster = errors.New("the session's cluster is not a yarntest one")

// OpenFS returns the file system of the cluster that a session is with. It is
// how a container reaches what [Cluster.FS] gives the submitter.
func OpenFS(s *yarn.Session) (*FS, error) {
	path, ok := s.Config().Raw(layoutKey)
	if !ok {
		return nil, ErrOtherCluster
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f := new(FS)
	return f, json.Unmarshal(text, &f.layout)
}

func fromURLPath(path string) string {
	if filepath.VolumeName(strings.TrimPrefix(path, "/")) != "" {
		path = strings.TrimPrefix(path, "/")
	}
	return filepath.FromSlash(path)
}

// on runs an operation on the local name of a path.
func on[T any](ctx context.Context, f *FS, path string, op func(local string) (T, error)) (none T, err error) {
	switch {
	case ctx.Err() != nil:
		return none, ctx.Err()
	case path == "":
		return none, fmt.Errorf("the path is empty: %w", fs.ErrInvalid)
	case strings.HasPrefix(path, "file:/"):
		path = fromURLPath("/" + strings.TrimLeft(strings.TrimPrefix(path, "file:"), "/"))
	case strings.HasPrefix(path, "hdfs://"):
		return none, fmt.Errorf("%s: this cluster has no HDFS; name a local file", path)
	case !filepath.IsAbs(path):
		path = filepath.Join(f.layout.Home, path)
	}
	result, err := op(filepath.Clean(path))
	if err != nil {
		return none, err
	}
	return result, nil
}

// Stat describes a file or folder.
func (f *FS) Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	return on(ctx, f, path, os.Stat)
}

// Open opens a file for reading.
func (f *FS) Open(ctx context.Context, path string) (io.ReadSeekCloser, error) {
	return on(ctx, f, path, func(local string) (io.ReadSeekCloser, error) { return os.Open(local) })
}

// Create creates a file, and any missing folders above it, or empties the one that is there.
func (f *FS) Create(ctx context.Context, path string) (io.WriteCloser, error) {
	return on(ctx, f, path, func(local string) (io.WriteCloser, error) {
		if err := os.MkdirAll(filepath.Dir(local), 0o777); err != nil {
			return nil, err
		}
		return os.Create(local)
	})
}

// RemoveAll removes a file, or a folder and all in it. One that is gone is no error.
func (f *FS) RemoveAll(ctx context.Context, path string) error {
	_, err := on(ctx, f, path, func(local string) (struct{}, error) { return struct{}{}, os.RemoveAll(local) })
	return err
}

// Blocks returns a file's blocks in order. Where their replicas lie depends
// only on the file's last name and the cluster's options.
func (f *FS) Blocks(ctx context.Context, path string) ([]yarn.Block, error) {
	info, err := f.Stat(ctx, path)
	if err != nil {
		return nil, err
	}
	l := f.layout
	switch {
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size()/l.BlockSize > maxBlocks:
		return nil, fmt.Errorf("%s would have over %d blocks of %d bytes; use a larger block size", path, maxBlocks, l.BlockSize)
	}
	name := fnv.New64a()
	_, _ = io.WriteString(name, info.Name())
	random := rand.New(rand.NewPCG(l.Seed, name.Sum64()))
	var blocks []yarn.Block
	for offset := int64(0); offset < info.Size(); offset += l.BlockSize {
		b := yarn.Block{Offset: offset, Length: min(l.BlockSize, info.Size()-offset)}
		for len(b.Hosts) < l.Replicas {
			if h := l.Hosts[random.IntN(len(l.Hosts))]; !slices.Contains(b.Hosts, h) {
				b.Hosts = append(b.Hosts, h)
			}
		}
		blocks = append(blocks, b)
	}
	return blocks, nil
}

// Folder returns the URL of a staging folder, inside the cluster's own folder.
func (f *FS) Folder(name string) (url string, err error) {
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(filepath.Join(f.layout.Staging, name)), "/"), nil
}

// MakeFolder creates a folder that only the user can enter.
func (f *FS) MakeFolder(ctx context.Context, url string) error {
	_, err := on(ctx, f, url, func(local string) (struct{}, error) { return struct{}{}, os.MkdirAll(local, 0o700) })
	return err
}

// Upload copies a local file to a URL, and describes the copy.
func (f *FS) Upload(ctx context.Context, localPath, url string) (fs.FileInfo, error) {
	return on(ctx, f, url, func(to string) (fs.FileInfo, error) {
		from, err := os.Open(localPath)
		if err != nil {
			return nil, err
		}
		defer from.Close()
		// The running program is large and does not change, so a link will do.
		if self, err := os.Executable(); err == nil && self == localPath && os.Symlink(self, to) == nil {
			return os.Stat(to)
		}
		copied, err := os.Create(to)
		if err != nil {
			return nil, err
		}
		_, err = io.Copy(copied, from)
		if err := errors.Join(err, copied.Close()); err != nil {
			return nil, err
		}
		return os.Stat(to)
	})
}

// Close does nothing. It is here so that one interface fits FS and yarnhdfs.FS.
func (f *FS) Close() error { return nil }
