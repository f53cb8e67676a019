package yarn

import (
	"context"

	"github.com/spindle-yarn/spindle/yarnpb"
	"google.golang.org/protobuf/proto"
)

func (c *Client) placeMaster(_ context.Context, a Application, sub *yarnpb.ApplicationSubmissionContext) error {
	if a.Partition != "" {
		sub.AmContainerResourceRequest = []*yarnpb.ResourceRequest{{Priority: &yarnpb.Priority{Priority: proto.Int32(0)}, ResourceName: proto.String("*"), Capability: sub.Resource, NumContainers: proto.Int32(1), NodeLabelExpression: &a.Partition}}
	}
	return nil
}
