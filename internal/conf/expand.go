package conf

import (
	"fmt"
	"os"
	"os/user"
	"regexp"
	"strings"
)

const (
	// maxSubstitutions is Hadoop's own limit for one value, and how it finds loops.
	maxSubstitutions = 19
	// maxExpandedBytes bounds what substitution may make of one value.
	maxExpandedBytes = 1 << 20
)

// reference matches the innermost ${name}, so names may be built from variables.
var reference = regexp.MustCompile(`\$\{([^}$ ]+)\}`)

// expand substitutes variables from left to right. Like Hadoop, it stops at the
// first name that nothing defines, and gives up on a variable that holds itself.
// It tells used each name that it looks up.
func (c *Config) expand(raw string, used func(name string)) (string, error) {
	text := raw
	for done := 0; ; done++ {
		at := reference.FindStringSubmatchIndex(text)
		if at == nil {
			return text, nil
		}
		ref := text[at[0]:at[1]]
		used(text[at[2]:at[3]])
		value, ok := c.variable(text[at[2]:at[3]])
		switch {
		case !ok:
			return text, nil
		case strings.Contains(value, ref):
			return raw, nil
		case done == maxSubstitutions:
			return "", fmt.Errorf("%.80s is still unexpanded after %d substitutions; look for variables that refer to each other", ref, done)
		case len(text)-len(ref)+len(value) > maxExpandedBytes:
			return "", fmt.Errorf("expanding %.80s makes the value longer than the limit of %d MiB", ref, maxExpandedBytes>>20)
		}
		text = text[:at[0]] + value + text[at[1]:]
	}
}

// Sources returns the names from which key's value is made: key itself, and
// every variable that its expansion looks up, less any default.
func (c *Config) Sources(key string) []string {
	names := []string{key}
	raw, _ := c.Raw(key)
	_, _ = c.expand(raw, func(name string) { // Get reports the error
		if strings.HasPrefix(name, "env.") {
			name, _, _ = strings.Cut(name, "-")
		}
		names = append(names, strings.TrimSuffix(name, ":"))
	})
	return names
}

func (c *Config) variable(name string) (string, bool) {
	if value, ok := ambient(name); ok {
		return value, true
	}
	return c.Raw(name)
}

// ambient answers for the environment, and for the JVM properties that site
// files commonly use. These outrank properties of the same name.
func ambient(name string) (string, bool) {
	if spec, ok := strings.CutPrefix(name, "env."); ok {
		return environment(spec)
	}
	if name != "user.name" && name != "user.home" {
		return "", false
	}
	u, err := user.Current()
	switch {
	case err != nil:
		return "", false
	case name == "user.home":
		return u.HomeDir, true
	}
	return u.Username, true
}

// environment reads NAME, NAME-default or NAME:-default as a shell does.
func environment(spec string) (string, bool) {
	name, def, hasDefault := strings.Cut(spec, "-")
	if !hasDefault {
		return os.LookupEnv(name)
	}
	name, alsoIfEmpty := strings.CutSuffix(name, ":")
	value, ok := os.LookupEnv(name)
	if !ok || alsoIfEmpty && value == "" {
		return def, true
	}
	return value, true
}
