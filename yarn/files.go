package yarn

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/spindle-yarn/spindle/internal/manifest"
)

// File is a local file for an application's containers.
type File struct {
	_    [0]func()
	Path string
	// Name is where it appears in a container's folder, such as "data/words.txt".
	// The default is the last element of Path.
	Name string
	// Archive has each node unpack it, so that Name is a folder. Path must end
	// in .zip, .jar, .tar, .tar.gz or .tgz.
	Archive bool
}

const concurrentUploads = 8

var (
	// A NodeManager writes names into a shell script unescaped: the folders bare,
	// and the whole name between double quotes.
	safeName    = regexp.MustCompile("^([\\w.][\\w.+-]*/)*[^/\"$`\\\\:\\x00-\\x1f]+$")
	unsafeChars = regexp.MustCompile(`[^\w.-]`)
	archiveName = regexp.MustCompile(`(?i)\.(zip|jar|tar|tar\.gz|tgz)$`)
	// What a NodeManager itself puts in a container's folder, and the program.
	reservedName = regexp.MustCompile(`^(tmp|container_tokens|launch_container\.sh|default_container_executor(_session)?\.sh|` + manifest.Program + `)(/|$)`)
)

// checkFiles returns the files with their names filled in.
func checkFiles(files []File) ([]File, error) {
	files = slices.Clone(files)
	pathOf := map[string]string{}
	for i, f := range files {
		if err := checkLocalFile(f.Path); err != nil {
			return nil, err
		}
		name := path.Clean(cmp.Or(f.Name, filepath.Base(f.Path)))
		switch other, taken := pathOf[name]; {
		case !safeName.MatchString(name) || !filepath.IsLocal(name) || name == ".":
			return nil, fmt.Errorf("file %s: YARN cannot use the name %q; set File.Name to a relative path of letters, digits, dots and dashes", f.Path, name)
		case reservedName.MatchString(name):
			return nil, fmt.Errorf("file %s: a container has its own %q; set another File.Name", f.Path, name)
		case taken:
			return nil, fmt.Errorf("files %s and %s are both named %q; set another File.Name", other, f.Path, name)
		case f.Archive && !archiveName.MatchString(f.Path):
			return nil, fmt.Errorf("archive %s: YARN unpacks only .zip, .jar, .tar, .tar.gz and .tgz files", f.Path)
		}
		files[i].Name, pathOf[name] = name, f.Path
	}
	for _, f := range files {
		for dir := path.Dir(f.Name); dir != "."; dir = path.Dir(dir) {
			if other, taken := pathOf[dir]; taken {
				return nil, fmt.Errorf("file %s: its name %q is inside that of %s; set another File.Name", f.Path, f.Name, other)
			}
		}
	}
	return files, nil
}

func checkLocalFile(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; to stage a folder, pack it and set File.Archive", path)
	}
	return err
}

// upload stages the files in folder, and returns only once no upload is running.
func upload(ctx context.Context, stager Stager, folder string, files []File) ([]manifest.File, error) {
	staged := make([]manifest.File, len(files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentUploads)
	for i, f := range files {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			// The copy keeps the end of its name, which tells a node how to unpack it.
			base := unsafeChars.ReplaceAllString(filepath.Base(f.Path), "_")
			stored := fmt.Sprintf("%d-%s", i, base[max(0, len(base)-100):])
			info, err := stager.Upload(ctx, f.Path, strings.TrimSuffix(folder, "/")+"/"+stored)
			if err != nil {
				return fmt.Errorf("stage %s: %w", f.Path, err)
			}
			if info == nil || info.ModTime().UnixMilli() <= 0 {
				return fmt.Errorf("stage %s: the Stager gave no modification time for the copy, which nodes need", f.Path)
			}
			staged[i] = manifest.File{Name: f.Name, Stored: stored, Size: info.Size(), Modified: info.ModTime().UnixMilli(), Archive: f.Archive}
			return nil
		})
	}
	return staged, group.Wait()
}
