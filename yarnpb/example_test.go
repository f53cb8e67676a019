package yarnpb_test

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/spindle-yarn/spindle/yarnpb"
)

// A template that has YARN end an application after an hour.
func ExampleApplicationSubmissionContext() {
	template := &yarnpb.ApplicationSubmissionContext{
		ApplicationTimeouts: []*yarnpb.ApplicationTimeoutMap{{
			ApplicationTimeoutType: yarnpb.ApplicationTimeoutType_APP_TIMEOUT_LIFETIME.Enum(),
			Timeout:                proto.Int64(3600),
		}},
	}
	fmt.Println(template.GetApplicationTimeouts()[0].GetTimeout(), template.GetQueue())
	// Output: 3600 default
}
