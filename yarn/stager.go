package yarn

import (
	"context"
	"io/fs"
)

// Stager puts an application's files where NodeManagers can fetch them. The
// file systems of yarnhdfs and yarntest are Stagers. Its methods are called
// concurrently.
type Stager interface {
	// MakeFolder creates a folder with the given name that only the user can
	// enter, and returns its URL.
	MakeFolder(ctx context.Context, name string) (url string, err error)
	// Upload copies a local file to a URL in such a folder. It describes the
	// finished copy, whose modification time NodeManagers check to the millisecond.
	Upload(ctx context.Context, localPath, url string) (fs.FileInfo, error)
	// RemoveAll removes a folder and all in it. One that is gone is no error.
	RemoveAll(ctx context.Context, url string) error
}

// Block is a piece of a file, and where its replicas are.
type Block struct {
	Offset, Length int64
	Hosts          []string
}
