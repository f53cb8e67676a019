package yarn

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/internal/conf"
)

const (
	maxTagsKey      = "yarn.resourcemanager.application.max-tags"
	maxTagLengthKey = "yarn.resourcemanager.application.max-tag.length"
)

// ParseTags reads a comma list of tags, and returns them trimmed, in lower
// case, sorted and without repeats or empty ones. The ResourceManager does none
// of that, and its searches miss a tag that has a capital or a comma, so every
// tag that this package sends or searches for is treated the same way.
func ParseTags(list string) []string {
	var tags []string
	for tag := range strings.SplitSeq(strings.ToLower(list), ",") {
		if tag = strings.TrimSpace(tag); tag != "" {
			tags = append(tags, tag)
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

func normalTags(tags []string) []string { return ParseTags(strings.Join(tags, ",")) }

// checkTags holds normal tags to the site's limits.
func checkTags(tags []string, config *conf.Config) error {
	maxTags, err := config.Int(maxTagsKey, 10)
	if err != nil {
		return err
	}
	maxLength, err := config.Int(maxTagLengthKey, 100)
	if err != nil {
		return err
	}
	if len(tags) > maxTags {
		return fmt.Errorf("%d tags are too many: the cluster allows %d (%s)", len(tags), maxTags, maxTagsKey)
	}
	for _, tag := range tags {
		if strings.ContainsFunc(tag, func(r rune) bool { return r < ' ' || r > '~' }) {
			return fmt.Errorf("tag %.100q: the cluster allows only printable ASCII characters", tag)
		}
		if len(tag) > maxLength {
			return fmt.Errorf("tag %.20q... has %d characters: the cluster allows %d (%s)", tag, len(tag), maxLength, maxTagLengthKey)
		}
	}
	return nil
}
