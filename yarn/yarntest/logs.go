package yarntest

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spindle-yarn/spindle/yarn"
)

// logs are one container's log files.
type logs interface {
	names() []string
	// read returns the first size bytes of a file, or with a negative size the last.
	read(name string, size int64) (logPart, error)
}

type logPart struct {
	text     []byte
	length   int64 // of the whole file
	modified time.Time
}

func span(length, size int64) (from, to int64) {
	if size < 0 {
		return max(length+size, 0), length
	}
	return 0, min(size, length)
}

type logFolder string

func (dir logFolder) names() (names []string) {
	entries, _ := os.ReadDir(string(dir)) // There is no folder until the program starts.
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

func (dir logFolder) read(name string, size int64) (logPart, error) {
	f, err := os.OpenInRoot(string(dir), name)
	if err != nil {
		return logPart{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return logPart{}, err
	}
	from, to := span(info.Size(), size)
	text, err := io.ReadAll(io.NewSectionReader(f, from, to-from))
	return logPart{text, info.Size(), info.ModTime()}, err
}

const keptLog = 1 << 20

type memoryLogs struct {
	mu    sync.Mutex
	files [3]logPart
}

func (*memoryLogs) names() []string { return []string{"prelaunch.err", "stderr", "stdout"} }

func (m *memoryLogs) read(name string, size int64) (logPart, error) {
	i := slices.Index(m.names(), name)
	if i < 0 {
		return logPart{}, fs.ErrNotExist
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	f := m.files[i]
	f.text = f.text[max(len(f.text)-keptLog, 0):]
	f.length = int64(len(f.text))
	from, to := span(f.length, size)
	f.text = f.text[from:to] // Written bytes never change.
	return f, nil
}

func (m *memoryLogs) writer(name string) io.Writer {
	return logWriter{&m.mu, &m.files[slices.Index(m.names(), name)]}
}

type logWriter struct {
	mu   *sync.Mutex
	file *logPart
}

func (w logWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := append(w.file.text, p...)
	if len(text) > 2*keptLog {
		text = slices.Clone(text[len(text)-keptLog:])
	}
	w.file.text, w.file.modified = text, time.Now()
	return len(p), nil
}

// logHandler is the part of a NodeManager's web service that serves logs.
func (c *Cluster) logHandler(n *node) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rest, inAPI := strings.CutPrefix(r.URL.Path, "/ws/v1/node/containers/")
		name, file, ofLogs := strings.Cut(rest, "/logs")
		if page, ok := strings.CutPrefix(r.URL.Path, "/node/containerlogs/"); ok {
			name, _, _ = strings.Cut(page, "/")
		} else if !inAPI || !ofLogs {
			http.NotFound(w, r)
			return
		}
		id, err := yarn.ParseContainerID(name)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		view := logView{id: id, node: n.rpc.String()}
		c.do(func() {
			if ct := c.containers[id]; ct != nil && ct.node == n && ct.run != nil {
				view.logs, view.running = ct.run.logs, ct.run.exit == nil
			}
		})
		size, err := strconv.ParseInt(r.URL.Query().Get("size"), 10, 64)
		if err != nil {
			size = math.MaxInt64
		}
		view.serve(w, inAPI, strings.TrimPrefix(file, "/"), size)
	})
}

type logView struct {
	id      yarn.ContainerID
	node    string
	logs    logs
	running bool
}

func (v logView) serve(w http.ResponseWriter, inAPI bool, file string, size int64) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	switch {
	case v.logs == nil:
		http.Error(w, "Application is not found on this NodeManager, or has no such container.", http.StatusNotFound)
	case !inAPI:
		// Where Hadoop has a page of links for people, this shows the files' ends.
		for _, name := range v.logs.names() {
			v.print(w, name, -64<<10)
		}
	case file == "":
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		v.list(w)
	case !v.print(w, file, size):
		http.Error(w, "Cannot find this log on the local disk.", http.StatusNotFound)
	}
}

func (v logView) print(w io.Writer, name string, size int64) (found bool) {
	log, err := v.logs.read(name, size)
	if err != nil {
		return false
	}
	title, end, note := fmt.Sprintf("Container: %s on %s", v.id, v.node), "End of LogType:"+name, ""
	if v.running {
		note = fmt.Sprintf("This log file belongs to a running container (%s) and so may not be complete.", v.id)
	}
	fmt.Fprintf(w, "%s\nLogAggregationType: LOCAL\n%s\nLogType:%s\nLogLastModifiedTime:%s\nLogLength:%d\nLogContents:\n%s%s.%s\n%s\n\n",
		title, strings.Repeat("=", len(title)), name, log.modified.Format(javaTime), log.length, log.text,
		end, note, strings.Repeat("*", len(end)+50))
	return true
}

func (v logView) list(w io.Writer) {
	type file struct {
		Name     string `json:"fileName"`
		Size     int64  `json:"fileSize,string"`
		Modified string `json:"lastModifiedTime"`
	}
	type listing struct {
		Files []file `json:"containerLogInfo"`
		Kind  string `json:"logAggregationType"`
		ID    string `json:"containerId"`
		Node  string `json:"nodeId"`
	}
	l := listing{Kind: "LOCAL", ID: v.id.String(), Node: v.node}
	for _, name := range v.logs.names() {
		if log, err := v.logs.read(name, 0); err == nil {
			l.Files = append(l.Files, file{name, log.length, log.modified.Format(javaTime)})
		}
	}
	_ = json.NewEncoder(w).Encode([]listing{l}) // It fails only if the reader has left.
}
