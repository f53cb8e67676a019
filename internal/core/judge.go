package core

import "time"

type (
	Selector   []struct{}
	Toleration struct{}
	Taint      struct{}
	Verdict    struct {
		Barred, Avoid bool
		Reason        string
	}
)

func (p *Pool) judge(Node) Verdict                           { return Verdict{} }
func (p *Pool) tolerates(Node) (time.Duration, string, bool) { return 0, "", false }
