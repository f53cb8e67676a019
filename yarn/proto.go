package yarn

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/spindle-yarn/spindle/yarnpb"
)

// Proto returns the id's wire form.
func (id ApplicationID) Proto() *yarnpb.ApplicationId {
	return &yarnpb.ApplicationId{ClusterTimestamp: &id.ClusterTimestamp, Id: &id.Sequence}
}

// Proto returns the id's wire form.
func (id AttemptID) Proto() *yarnpb.ApplicationAttemptId {
	return &yarnpb.ApplicationAttemptId{ApplicationId: id.Application.Proto(), AttemptId: &id.Sequence}
}

// Proto returns the id's wire form.
func (id ContainerID) Proto() *yarnpb.ContainerId {
	return &yarnpb.ContainerId{AppAttemptId: id.Attempt.Proto(), Id: &id.Sequence}
}

// ApplicationIDFromProto reads an id's wire form. Nil gives the zero id.
func ApplicationIDFromProto(p *yarnpb.ApplicationId) ApplicationID {
	return ApplicationID{p.GetClusterTimestamp(), p.GetId()}
}

// AttemptIDFromProto reads an id's wire form. Nil gives the zero id.
func AttemptIDFromProto(p *yarnpb.ApplicationAttemptId) AttemptID {
	return AttemptID{ApplicationIDFromProto(p.GetApplicationId()), p.GetAttemptId()}
}

// ContainerIDFromProto reads an id's wire form. Nil gives the zero id.
func ContainerIDFromProto(p *yarnpb.ContainerId) ContainerID {
	return ContainerID{AttemptIDFromProto(p.GetAppAttemptId()), p.GetId()}
}

// Proto returns the wire form of r, which should have passed [Resources.Validate].
func (r Resources) Proto() *yarnpb.Resource {
	p := &yarnpb.Resource{Memory: &r.MemoryMB, VirtualCores: proto.Int32(int32(r.VCores))}
	for _, name := range slices.Sorted(maps.Keys(r.Custom)) {
		p.ResourceValueMap = append(p.ResourceValueMap, &yarnpb.ResourceInformation{
			Key:   &name,
			Value: proto.Int64(r.Custom[name]),
			Units: proto.String(r.Units[name]),
			Type:  yarnpb.ResourceTypes_COUNTABLE.Enum(),
		})
	}
	return p
}

// ResourcesFromProto reads the wire form. It leaves out custom types whose
// amount is 0: replies list every type that the cluster knows.
func ResourcesFromProto(p *yarnpb.Resource) Resources {
	r := Resources{MemoryMB: p.GetMemory(), VCores: int(p.GetVirtualCores())}
	for _, info := range p.GetResourceValueMap() {
		name, amount, unit := info.GetKey(), info.GetValue(), info.GetUnits()
		if name == memoryName || name == coresName || amount == 0 {
			continue
		}
		if !isFraction(unit) {
			amount = convert(amount, unit, "")
		}
		r.setCustom(name, amount, unit)
	}
	return r
}
