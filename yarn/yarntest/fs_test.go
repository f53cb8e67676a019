package yarntest_test

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/yarn/yarnhdfs"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
)

func TestBlocksCoverAFileAndLookTheSameFromAContainer(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("input", make([]byte, 2500), 0o600))
	c := yarntest.New(t, yarntest.Options{BlockSize: 1000})
	blocks, err := c.FS().Blocks(t.Context(), "input")
	require.NoError(t, err)
	require.Len(t, blocks, 3)
	for i, b := range blocks {
		require.Equal(t, [2]int64{int64(i) * 1000, min(1000, 2500-b.Offset)}, [2]int64{b.Offset, b.Length})
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(b.Hosts))), 3)
	}
	require.NotEqual(t, blocks[0].Hosts, blocks[1].Hosts)

	t.Chdir(t.TempDir())
	other, err := yarnhdfs.New(c.Client().Session())
	require.NoError(t, err)
	again, err := other.Blocks(t.Context(), "input")
	require.NoError(t, err)
	require.Equal(t, blocks, again)
}

func TestFilesAreReachedByURLWhateverTheirNames(t *testing.T) {
	files, ctx := yarntest.New(t, yarntest.Options{}).FS(), t.Context()
	folder, err := files.Folder("100% #1 é")
	require.NoError(t, err)
	w, err := files.Create(ctx, folder+"/deep/file")
	require.NoError(t, err)
	_, err = io.WriteString(w, "text")
	require.NoError(t, err)
	require.NoError(t, w.Close())

	r, err := files.Open(ctx, folder+"/deep/file")
	require.NoError(t, err)
	text, err := io.ReadAll(r)
	require.NoError(t, err)
	require.NoError(t, r.Close())
	require.Equal(t, "text", string(text))

	require.NoError(t, files.RemoveAll(ctx, folder))
	_, err = files.Stat(ctx, folder)
	require.ErrorIs(t, err, fs.ErrNotExist)
}

func TestPathsThatHaveNoBlocksSayWhy(t *testing.T) {
	files, dir := yarntest.New(t, yarntest.Options{BlockSize: 1}).FS(), t.TempDir()
	large := filepath.Join(dir, "large")
	require.NoError(t, os.WriteFile(large, make([]byte, 2<<20), 0o600))
	for path, phrase := range map[string]string{dir: "not a regular file", large: "larger block size", "hdfs://nn/x": "no HDFS", "": "empty"} {
		_, err := files.Blocks(t.Context(), path)
		require.ErrorContains(t, err, phrase)
	}
}

func TestTheFolderInWhichTheClusterStartedCannotBeRemoved(t *testing.T) {
	home := filepath.Join(t.TempDir(), "home")
	require.NoError(t, os.Mkdir(home, 0o700))
	t.Chdir(home)
	files := yarntest.New(t, yarntest.Options{}).FS()
	for _, path := range []string{".", "..", home} {
		require.ErrorContains(t, files.RemoveAll(t.Context(), path), "name something in it")
	}
	require.DirExists(t, home)
}
