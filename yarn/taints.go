package yarn

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/placement"
)

// TaintSource returns the taints of the given nodes, by host. It is for a site
// that keeps them somewhere other than in node attributes.
type TaintSource func(ctx context.Context, nodes []Node) (map[string][]placement.Taint, error)

// Apply replaces the nodes' taints with those from s. A nil s leaves them.
func (s TaintSource) Apply(ctx context.Context, nodes []Node) error {
	if s == nil {
		return nil
	}
	taints, err := s(ctx, slices.Clone(nodes))
	if err != nil {
		return fmt.Errorf("the taint source: %w", err)
	}
	for i, n := range nodes {
		for _, taint := range taints[n.Host] {
			if err := taint.Validate(); err != nil {
				return fmt.Errorf("the taint source, on %s: %w", n.Host, err)
			}
		}
		nodes[i].Taints = slices.Clone(taints[n.Host])
	}
	return nil
}

// Tolerations reads the properties PREFIX.0.key, PREFIX.0.operator,
// PREFIX.0.value, PREFIX.0.effect, PREFIX.0.seconds, PREFIX.1.key and so on. A
// misspelt field or an invalid combination is an error that names it. For a
// master to read its workers' list, add the prefix to [Application.ConfigPrefixes].
func (c *Config) Tolerations(prefix string) (placement.Tolerations, error) {
	properties := map[string]string{}
	for _, key := range c.Keys() {
		if strings.HasPrefix(key, prefix) {
			var err error
			if properties[key], err = c.Get(key); err != nil {
				return nil, err
			}
		}
	}
	return placement.TolerationsFromProperties(properties, prefix)
}
