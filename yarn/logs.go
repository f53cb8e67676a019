package yarn

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spindle-yarn/spindle/yarnpb"
)

// Container is one of an application's containers, as a client sees it.
type Container struct {
	ID          ContainerID `json:"id"`
	Node        string      `json:"node"`        // host:port
	HTTPAddress string      `json:"httpAddress"` // the host:port at which its node serves its logs
	Resources   Resources   `json:"resources"`
	Since       time.Time   `json:"since,omitzero"` // when it was granted
}

// Containers returns the containers that the application holds now, the
// master's included, oldest first. The ResourceManager forgets one that has
// ended, although its node keeps its logs until the application ends.
func (a *App) Containers(ctx context.Context) ([]Container, error) {
	r, err := a.Report(ctx)
	if err != nil || r.State.Ended() || r.Attempt.Sequence == 0 {
		return nil, err
	}
	var reply yarnpb.GetContainersResponse
	if err := a.client.call(ctx, "getContainers", &yarnpb.GetContainersRequest{ApplicationAttemptId: r.Attempt.Proto()}, &reply); err != nil {
		return nil, fmt.Errorf("list the containers of %s: %w", a.id, err)
	}
	containers := make([]Container, len(reply.Containers))
	for i, p := range reply.Containers {
		address := p.GetNodeHttpAddress()
		if _, rest, ok := strings.Cut(address, "://"); ok { // a grant has it without the scheme
			address = rest
		}
		containers[i] = Container{
			ID: ContainerIDFromProto(p.GetContainerId()), Node: nodeAddress(p.GetNodeId()), HTTPAddress: address,
			Resources: ResourcesFromProto(p.GetResource()), Since: timeFromMillis(p.GetCreationTime()),
		}
	}
	slices.SortFunc(containers, func(a, b Container) int {
		return cmp.Or(cmp.Compare(a.ID.Attempt.Sequence, b.ID.Attempt.Sequence), cmp.Compare(a.ID.Sequence, b.ID.Sequence))
	})
	return containers, nil
}

// Log reads one of a container's log files, such as "stdout" or "stderr", from
// its node: the last tail bytes, or all if tail is 0. Only the container's ID and
// HTTPAddress are needed.
//
// A node serves logs until the application ends. For a log that it does not
// have, the error matches [fs.ErrNotExist], and says where the logs went.
func (c *Client) Log(ctx context.Context, container Container, file string, tail int64) (io.ReadCloser, error) {
	if tail < 0 || file == "" || file == "." || file == ".." || strings.Contains(file, "/") {
		return nil, fmt.Errorf("cannot read the last %d bytes of the log %q; give a plain file name, and 0 or more bytes", tail, file)
	}
	query := url.Values{}
	if tail > 0 {
		query.Set("size", strconv.FormatInt(-tail, 10))
	}
	body, err := c.getLogs(ctx, container, file, query)
	if err != nil {
		return nil, fmt.Errorf("%s of %s: %w", file, container.ID, err)
	}
	content := bufio.NewReader(body)
	size, err := readLogHeader(content)
	if err != nil {
		_ = body.Close()
		if errors.Is(err, fs.ErrNotExist) {
			err = c.missingLog(ctx, container.ID)
		}
		return nil, fmt.Errorf("%s of %s: %w", file, container.ID, err)
	}
	if tail > 0 {
		size = min(size, tail)
	}
	return &logReader{io.LimitedReader{R: content, N: size}, body}, nil
}

// readLogHeader reads up to the content, and returns the whole file's size. The
// size tells where the content ends: the closing marker could occur inside it.
func readLogHeader(r *bufio.Reader) (size int64, err error) {
	const maxLines = 32
	size = -1
	for range maxLines {
		line, err := r.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return 0, fs.ErrNotExist
		} else if err != nil {
			return 0, err
		}
		switch name, value, _ := strings.Cut(strings.TrimSpace(string(line)), ":"); {
		case name == "LogLength":
			if size, err = strconv.ParseInt(strings.TrimSpace(value), 10, 64); err != nil {
				return 0, fmt.Errorf("the node's answer has no valid length: %w", err)
			}
		case name == "LogContents" && size >= 0:
			return size, nil
		}
	}
	return 0, errors.New("the node's answer is not a log")
}

type logReader struct {
	content io.LimitedReader
	io.Closer
}

func (r *logReader) Read(b []byte) (int, error) {
	n, err := r.content.Read(b)
	if errors.Is(err, io.EOF) && r.content.N > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// impatientConn gives up on a node that falls silent, however long its log is.
type impatientConn struct{ net.Conn }

func (c impatientConn) Read(b []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(30 * time.Second)) // if it fails, so does the read
	return c.Conn.Read(b)
}

func (c *Client) getLogs(ctx context.Context, container Container, file string, query url.Values) (io.ReadCloser, error) {
	s := c.session.inner()
	scheme, err := s.Config().WebScheme()
	if err != nil {
		return nil, err
	}
	query.Set("user.name", s.User()) // how a web port without Kerberos learns who asks
	where := url.URL{Scheme: scheme, Host: container.HTTPAddress, Path: path.Join("/ws/v1/node/containers", container.ID.String(), "logs", file), RawQuery: query.Encode()}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, where.String(), nil)
	if err != nil {
		return nil, err
	}
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := s.Dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return impatientConn{conn}, nil
	}
	client := http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusNotFound:
		return nil, c.missingLog(ctx, container.ID)
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, fmt.Errorf("%s answered %s, and web logins are not supported; use Hadoop's \"yarn logs\": %w", container.HTTPAddress, response.Status, fs.ErrPermission)
	}
	return nil, fmt.Errorf("%s answered %s", container.HTTPAddress, response.Status)
}

func (c *Client) missingLog(ctx context.Context, id ContainerID) error {
	app := &App{client: c, id: id.Attempt.Application}
	if r, err := app.Report(ctx); err != nil || !r.State.Ended() {
		return fs.ErrNotExist
	}
	folder, err := app.AggregatedLogs(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", fs.ErrNotExist, err)
	}
	return fmt.Errorf("%w: the application has ended, and its logs went to %s; read them with \"yarn logs -applicationId %s\"", fs.ErrNotExist, folder, app.id)
}

// AggregatedLogs returns the URL of the folder to which nodes move the
// application's logs once it has ended. They are in a format that Hadoop's
// "yarn logs" reads. It fails if the cluster does not collect logs, or could not.
func (a *App) AggregatedLogs(ctx context.Context) (string, error) {
	p, err := a.fetch(ctx)
	if err != nil {
		return "", err
	}
	switch status := p.GetLogAggregationStatus(); status {
	case yarnpb.LogAggregationStatus_LOG_DISABLED:
		return "", fmt.Errorf("the cluster does not collect logs (yarn.log-aggregation-enable); those of %s stay under each node's yarn.nodemanager.log-dirs for a time", a.id)
	case yarnpb.LogAggregationStatus_LOG_FAILED:
		return "", fmt.Errorf("the nodes failed to collect the logs of %s; their own logs say why", a.id)
	}
	config := a.client.session.inner().Config()
	text := func(key, def string) string {
		value, textErr := config.Text(key, def)
		err = cmp.Or(err, textErr)
		return value
	}
	format, _, _ := strings.Cut(text("yarn.log-aggregation.file-formats", "TFile"), ",")
	own := "yarn.log-aggregation." + strings.TrimSpace(format) + ".remote-app-log-dir"
	root := text(own, text("yarn.nodemanager.remote-app-log-dir", "/tmp/logs"))
	suffix := text(own+"-suffix", text("yarn.nodemanager.remote-app-log-dir-suffix", "logs")+"-"+strings.ToLower(strings.TrimSpace(format)))
	if err != nil {
		return "", err
	}
	if path.IsAbs(root) {
		defaultFS, err := config.DefaultFS()
		if err != nil {
			return "", err
		}
		root = defaultFS.Scheme + "://" + defaultFS.Host + root
	}
	return fmt.Sprintf("%s/%s/bucket-%s/%04d/%s", strings.TrimSuffix(root, "/"), p.GetUser(), suffix, a.id.Sequence%10000, a.id), nil
}
