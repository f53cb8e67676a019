package yarntest_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/spindle-yarn/spindle/yarn"
	"github.com/spindle-yarn/spindle/yarn/yarntest"
	"github.com/spindle-yarn/spindle/yarnpb"
)

// A master is an unmanaged one that a test steps by hand.
type master struct {
	*require.Assertions
	*yarntest.Cluster
	t          testing.TB
	app        *yarn.App
	session    *yarn.Session
	responseID int32
	lastKey    int64
}

// virtually runs a test on virtual time, with a registered master.
func virtually(t *testing.T, o yarntest.Options, test func(*master)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newMaster(t, yarntest.New(t, o))) })
}

func newMaster(t testing.TB, c *yarntest.Cluster) *master {
	m := &master{Assertions: require.New(t), Cluster: c, t: t}
	var err error
	m.app, err = c.Client().Submit(t.Context(), yarn.Application{Unmanaged: true})
	m.NoError(err)
	m.session, err = m.app.MasterSession(t.Context())
	m.NoError(err)
	t.Cleanup(func() { m.session.Close() })
	m.register()
	return m
}

func (m *master) register() {
	m.t.Helper()
	m.responseID = 0
	m.NoError(m.session.Call(m.t.Context(), yarn.MasterProtocol, "registerApplicationMaster",
		&yarnpb.RegisterApplicationMasterRequest{}, &yarnpb.RegisterApplicationMasterResponse{}))
}

func (m *master) try(ctx context.Context, request *yarnpb.AllocateRequest) (*yarnpb.AllocateResponse, error) {
	request.ResponseId = proto.Int32(m.responseID)
	reply := new(yarnpb.AllocateResponse)
	err := m.session.Call(ctx, yarn.MasterProtocol, "allocate", request, reply)
	if err == nil {
		m.responseID = reply.GetResponseId()
	}
	return reply, err
}

func (m *master) send(request *yarnpb.AllocateRequest) *yarnpb.AllocateResponse {
	m.t.Helper()
	reply, err := m.try(m.t.Context(), request)
	m.NoError(err)
	return reply
}

func (m *master) heartbeat(rows ...*yarnpb.ResourceRequest) *yarnpb.AllocateResponse {
	m.t.Helper()
	return m.send(&yarnpb.AllocateRequest{Ask: rows})
}

// later heartbeats after the nodes have had time to act.
func (m *master) later() *yarnpb.AllocateResponse {
	m.t.Helper()
	time.Sleep(30 * time.Second)
	return m.heartbeat()
}

func (m *master) row(count int) *yarnpb.ResourceRequest {
	m.lastKey++
	return &yarnpb.ResourceRequest{
		Priority: &yarnpb.Priority{Priority: proto.Int32(1)}, AllocationRequestId: proto.Int64(m.lastKey),
		ResourceName: proto.String("*"), NumContainers: proto.Int32(int32(count)),
		Capability: yarn.Resources{MemoryMB: 1024, VCores: 1}.Proto(),
	}
}

func (m *master) obtain(n int) []*yarnpb.Container {
	m.t.Helper()
	grants := m.heartbeat(m.row(n)).GetAllocatedContainers()
	for deadline := time.Now().Add(time.Minute); len(grants) < n && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
		grants = append(grants, m.heartbeat().GetAllocatedContainers()...)
	}
	m.Len(grants, n)
	return grants
}

// start returns the call's error, or else the refusal in its reply.
func (m *master) start(ctx context.Context, g *yarnpb.Container, p yarn.Process) error {
	spec, err := m.session.LaunchContext(p)
	m.NoError(err)
	request := &yarnpb.StartContainersRequest{StartContainerRequest: []*yarnpb.StartContainerRequest{{ContainerToken: g.GetContainerToken(), ContainerLaunchContext: spec}}}
	reply := new(yarnpb.StartContainersResponse)
	err = m.session.CallNode(ctx, fmt.Sprintf("%s:%d", hostOf(g), g.GetNodeId().GetPort()), "startContainers", request, reply)
	for _, failed := range reply.GetFailedRequests() {
		err = &yarn.Error{Class: failed.GetException().GetClassName(), Message: failed.GetException().GetMessage()}
	}
	return err
}

var idle = yarn.Process{Command: []string{"sleep", "600"}}

func (m *master) run(n int, p yarn.Process) []*yarnpb.Container {
	m.t.Helper()
	grants := m.obtain(n)
	for _, g := range grants {
		m.NoError(m.start(m.t.Context(), g, p))
	}
	return grants
}

func idOf(g *yarnpb.Container) yarn.ContainerID { return yarn.ContainerIDFromProto(g.GetId()) }
func hostOf(g *yarnpb.Container) string         { return g.GetNodeId().GetHost() }

func exits(reply *yarnpb.AllocateResponse) map[yarn.ContainerID]int {
	statuses := map[yarn.ContainerID]int{}
	for _, s := range reply.GetCompletedContainerStatuses() {
		statuses[yarn.ContainerIDFromProto(s.GetContainerId())] = int(s.GetExitStatus())
	}
	return statuses
}

func (m *master) ended(reply *yarnpb.AllocateResponse, g *yarnpb.Container, status int) {
	m.t.Helper()
	m.Equal(map[yarn.ContainerID]int{idOf(g): status}, exits(reply))
}

// hangs checks that a call gets no answer for a few seconds.
func (m *master) hangs(call func(context.Context) error) {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), 3*time.Second)
	defer cancel()
	m.ErrorIs(call(ctx), context.DeadlineExceeded)
}
