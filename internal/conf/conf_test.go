package conf

import (
	"os/user"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The wanted values are those that Hadoop 3.4.2's Configuration gives.
func TestVariablesExpandAsInHadoop(t *testing.T) {
	t.Setenv("SPINDLE_SET", "yes")
	t.Setenv("SPINDLE_EMPTY", "")
	me, err := user.Current()
	require.NoError(t, err)
	for raw, want := range map[string]string{
		"${one}/${none}/${one}":         "1/${none}/${one}",
		"${n${one}}":                    "deep",
		"${a b} ${one} ${} $one":        "${a b} 1 ${} $one",
		"[${padded}]":                   "[ v ]",
		"x${key}y":                      "x${key}y",
		"${user.name}":                  me.Username,
		"${env.SPINDLE_SET}":            "yes",
		"${env.SPINDLE_EMPTY:-d}":       "d",
		"${env.SPINDLE_EMPTY-d}":        "",
		"${env.SPINDLE_UNSET-d}":        "d",
		"${env.SPINDLE_UNSET:-${one}}":  "1",
		"${env.SPINDLE_UNSET:-a b}":     "${env.SPINDLE_UNSET:-a b}",
		"${env.SPINDLE_ONLY_IN_CONFIG}": "configured",
		strings.Repeat("${one}", 19):    strings.Repeat("1", 19),
	} {
		c := New(map[string]string{
			"key": raw, "one": "1", "n1": "deep", "padded": " v ",
			"user.name": "outranked", "env.SPINDLE_ONLY_IN_CONFIG": "configured",
		})
		got, err := c.Get("key")
		require.NoError(t, err, raw)
		assert.Equal(t, want, got, raw)
	}
}

func TestRunawayExpansionIsAnErrorThatNamesTheKey(t *testing.T) {
	c := New(map[string]string{
		"a": "${b}", "b": "${a}",
		"big": strings.Repeat("x", maxExpandedBytes/2), "thrice": "${big}${big}${big}",
	})
	_, err := c.Get("a")
	assert.ErrorContains(t, err, "key a: ${a} is still unexpanded")
	_, err = c.Get("thrice")
	assert.ErrorContains(t, err, "key thrice: expanding ${big} makes the value longer than the limit of 1 MiB")
}

func TestACloneIsIndependent(t *testing.T) {
	var original Config
	original.Set("k", "1")
	original.Clone().Set("k", "2")
	got, _ := original.Raw("k")
	assert.Equal(t, "1", got)
}

func checkGetter[T any](t *testing.T, get func(*Config) (T, error), good map[string]T, bad ...string) {
	t.Helper()
	for text, want := range good {
		got, err := get(New(map[string]string{"k": text}))
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range bad {
		_, err := get(New(map[string]string{"k": text}))
		assert.ErrorContains(t, err, "configuration key k is", text)
	}
}

func TestTypedGetters(t *testing.T) {
	checkGetter(t, func(c *Config) (string, error) { return c.Text("k", "def") }, map[string]string{" ": "def", " v\n": "v"})
	checkGetter(t, func(c *Config) ([]string, error) { return c.List("k") },
		map[string][]string{"": nil, "a, b,\r\n  c,": {"a", "b", "c"}, "a\nb": {"a", "b"}})
	checkGetter(t, func(c *Config) (bool, error) { return c.Bool("k", true) },
		map[string]bool{"": true, " TRUE ": true, "False": false}, "yes", "1")
	checkGetter(t, func(c *Config) (int, error) { return c.Int("k", 7) },
		map[string]int{"": 7, "010": 10, "-1": -1, "0x1F": 31, "-0X10": -16}, "1,000", "1.5", "2147483648")
	checkGetter(t, func(c *Config) (int64, error) { return c.Bytes("k", 7) },
		map[string]int64{"": 7, "512": 512, "128M": 128 << 20, "7e": 7 << 60}, "m", "128mb", "8e", "-9e")
	checkGetter(t, func(c *Config) (time.Duration, error) { return c.Duration("k", time.Hour, time.Millisecond) },
		map[string]time.Duration{"": time.Hour, "-1": -time.Millisecond, "30S": 30 * time.Second, "2d": 48 * time.Hour},
		"soon", "1.5s", "9223372036854775807")
}
