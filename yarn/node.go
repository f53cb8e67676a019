package yarn

import (
	"net"
	"strconv"
	"strings"

	"github.com/spindle-yarn/spindle/placement"
	"github.com/spindle-yarn/spindle/yarnpb"
)

// NodeState is a node's state, by YARN's name for it.
type NodeState string

// The states of a node. Only a running one is given new containers.
const (
	NodeNew             NodeState = "NEW"
	NodeRunning         NodeState = "RUNNING"
	NodeUnhealthy       NodeState = "UNHEALTHY"
	NodeDecommissioning NodeState = "DECOMMISSIONING"
	NodeDecommissioned  NodeState = "DECOMMISSIONED"
	NodeLost            NodeState = "LOST"
	NodeRebooted        NodeState = "REBOOTED"
	NodeShutdown        NodeState = "SHUTDOWN"
)

// Node is a NodeManager, as the ResourceManager reports it.
type Node struct {
	ID          string    `json:"id"` // host:port
	Host        string    `json:"host"`
	Rack        string    `json:"rack"`
	HTTPAddress string    `json:"httpAddress"` // host:port
	State       NodeState `json:"state"`
	Health      string    `json:"health,omitempty"` // why the node is unhealthy
	Capacity    Resources `json:"capacity"`
	Used        Resources `json:"used"`
	Containers  int       `json:"containers"`
	// Partition is the node's label; the default partition's is empty.
	Partition string `json:"partition,omitempty"`
	// Attributes has those that administrators set under their plain names,
	// and others under PREFIX/NAME, such as "nm.yarn.io/os".
	Attributes map[string]string `json:"attributes,omitempty"`
	// Taints are read from the attributes named taint-EFFECT-KEY, since YARN has
	// none of its own. See [placement.TaintsFromAttributes].
	Taints []placement.Taint `json:"taints,omitempty"`
}

// centralPrefix marks the attributes that are set at the ResourceManager.
const centralPrefix = "rm.yarn.io"

// NodeFromProto reads a node report.
func NodeFromProto(p *yarnpb.NodeReport) Node {
	n := Node{
		ID:          nodeAddress(p.GetNodeId()),
		Host:        p.GetNodeId().GetHost(),
		Rack:        p.GetRackName(),
		HTTPAddress: p.GetHttpAddress(),
		State:       NodeState(strings.TrimPrefix(p.GetNodeState().String(), "NS_")),
		Health:      p.GetHealthReport(),
		Capacity:    ResourcesFromProto(p.GetCapability()),
		Used:        ResourcesFromProto(p.GetUsed()),
		Containers:  int(p.GetNumContainers()),
	}
	if labels := p.GetNodeLabels(); len(labels) > 0 {
		n.Partition = labels[0] // YARN allows a node only one
	}
	for _, a := range p.GetNodeAttributes() {
		name := a.GetAttributeKey().GetAttributeName()
		if prefix := a.GetAttributeKey().GetAttributePrefix(); prefix != centralPrefix && prefix != "" {
			name = prefix + "/" + name
		}
		if n.Attributes == nil {
			n.Attributes = map[string]string{}
		}
		n.Attributes[name] = a.GetAttributeValue()
	}
	n.Taints, _ = placement.TaintsFromAttributes(n.Attributes)
	return n
}

func nodeAddress(id *yarnpb.NodeId) string {
	return net.JoinHostPort(id.GetHost(), strconv.Itoa(int(id.GetPort())))
}
