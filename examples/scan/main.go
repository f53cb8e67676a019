// Scan is a distributed grep. It counts the lines that match a pattern in each file, reading every block on a host
// that has it where it can. One binary is the submitter, the master and the workers.
package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/spindle-yarn/spindle/examples/internal/site"
	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarnhdfs"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
)

const usage = `usage: scan [flags] [PATTERN PATH...]

Prints PATH:COUNT for each file, as grep -cH does. PATTERN is a basic regular expression, as in grep. With Hadoop
configuration the paths are in HDFS; with none they are local. With no arguments it scans some sample logs.

Counts are those of a UTF-8 locale, with two differences. A byte that is not UTF-8 matches . and [^x], as in the C
locale. And \b, \B, \< and \> know only ASCII words, except in a pattern that begins or ends like \bword\b.
`

func main() {
	site.Main("scan", submit, map[string]site.Role{"master": runMaster, "worker": runWorker})
}

// job is what the submitter stages for the master. Like the other messages it is gob, in which a name need not be UTF-8.
type job struct {
	Pattern string
	Workers int
	Paths   []string
	Blocks  []block
}

type block struct {
	yarn.Block
	File int // in job.Paths
}

// result is what the master leaves in the staging folder.
type result struct {
	Counts []int64 // as job.Paths
	Local  int     // blocks that were read on a host that has them
}

const jobFile, resultFile = "scan-job", "scan-result"

func submit(ctx context.Context, args []string) error {
	app := yarn.Application{
		Name: "scan", Master: site.Self("master"), Resources: yarn.Resources{MemoryMB: 256},
		Attempts: 2, KeepContainers: true,
	}
	var j job
	flags := site.Flags(usage, &app)
	flags.IntVar(&j.Workers, "workers", 4, "the most workers to run at once")
	_ = flags.Parse(args) // it exits on an error
	switch {
	case j.Workers < 1:
		return errors.New("-workers must be at least 1")
	case flags.NArg() == 1:
		flags.Usage()
		os.Exit(2)
	case flags.NArg() > 1:
		j.Pattern, j.Paths = flags.Arg(0), flags.Args()[1:]
	}
	if _, err := compile(j.Pattern); err != nil {
		return err
	}

	client, disconnect, err := site.Connect(ctx, yarntest.Options{BlockSize: 256 << 10})
	if err != nil {
		return err
	}
	defer disconnect()
	files, err := yarnhdfs.New(client.Session())
	if err != nil {
		return err
	}
	defer files.Close()
	if len(j.Paths) == 0 {
		remove, err := j.useSamples(ctx, files)
		defer remove()
		if err != nil {
			return err
		}
	}
	if err := j.findBlocks(ctx, files); err != nil {
		return err
	}

	dir, err := os.MkdirTemp("", "scan")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	app.Files, app.FileSystems = []yarn.File{{Path: filepath.Join(dir, jobFile)}}, j.Paths
	if err := os.WriteFile(app.Files[0].Path, encode(j), 0o600); err != nil {
		return err
	}
	return site.Run(ctx, client, app, func(app *yarn.App) error { return j.print(ctx, files, app.Folder()) })
}

func (j *job) findBlocks(ctx context.Context, files *yarnhdfs.FS) error {
	for i, path := range j.Paths {
		blocks, err := files.Blocks(ctx, path)
		if err != nil {
			return err
		}
		for _, b := range blocks {
			j.Blocks = append(j.Blocks, block{b, i})
		}
	}
	return nil
}

func readResult(ctx context.Context, files *yarnhdfs.FS, folder string) (r result, err error) {
	data, err := site.ReadFile(ctx, files, folder+"/"+resultFile)
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&r)
	}
	return r, err
}

func (j *job) print(ctx context.Context, files *yarnhdfs.FS, folder string) error {
	r, err := readResult(ctx, files, folder)
	if err != nil {
		return fmt.Errorf("reading the result: %w", err)
	}
	if len(j.Blocks) > 0 {
		log.Printf("%d of %d blocks read locally (%d%%)", r.Local, len(j.Blocks), 100*r.Local/len(j.Blocks))
	}
	out := bufio.NewWriter(os.Stdout)
	for i, count := range r.Counts {
		fmt.Fprintf(out, "%s:%d\n", j.Paths[i], count)
	}
	return out.Flush()
}

func encode[T job | result](v T) []byte {
	var b bytes.Buffer
	_ = gob.NewEncoder(&b).Encode(v) // both types are plain data, and a buffer takes every write
	return b.Bytes()
}
