package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The counts are those of GNU grep 3.8 in a UTF-8 locale.
func TestPatternsMeanWhatTheyDoInGrep(t *testing.T) {
	lines := []string{
		`a+b`, `aab`, `ab`, `(x)`, `x`, `a|b`, `a{2}`, `*star`, `^caret`, `cost$5`,
		`end$`, `back\slash`, `a]b`, `foo bar`, `foobar`, `1.5`, `125`, `Été`, ``, `a?`,
	}
	for pattern, want := range map[string]int{
		`a+b`:              1,
		`a\+b`:             2,
		`(x)`:              1,
		`\(a\)*b`:          8,
		`^\(ab\|x\)$`:      2,
		`a|b`:              1,
		`a{2}`:             1,
		`a\{2\}`:           1,
		`^a\{,1\}b`:        2,
		`\{2\}*`:           1,
		`*star`:            1,
		`^*`:               1,
		`a**b`:             8,
		`^^`:               1,
		`$5`:               1,
		`d$$`:              1,
		`\.`:               1,
		`.\..`:             1,
		`1.5`:              2,
		`[\]`:              1,
		`[]x]`:             3,
		`[^a-z]$`:          8,
		`[[:digit:]]\{3\}`: 1,
		`^[[:alpha:]]*$`:   6,
		`^\w\+$`:           6,
		`\<bar`:            1,
		`foo\>`:            1,
		`o\sb`:             1,
		`^$`:               1,
		``:                 20,
		"x\n125":           3,
		`a?`:               1,
		`^a\?b`:            2,
		`\(^a\)b`:          1,
	} {
		assert.Len(t, matching(t, pattern, lines), want, pattern)
	}
}

func matching(t *testing.T, pattern string, lines []string) (numbers []int) {
	re, err := compile(pattern)
	require.NoError(t, err, pattern)
	for i, line := range lines {
		if re.MatchString(line) {
			numbers = append(numbers, i+1)
		}
	}
	return numbers
}

// The line numbers are those of the same grep.
func TestClassesAndWordsCoverUnicode(t *testing.T) {
	lines := []string{"Été", "café", "«x»", "a\u2003b", "a\u00a0b", "€", "\x01", "aa"}
	for pattern, want := range map[string][]int{
		`[^[:print:]]`:   {7},
		`[^[:graph:]]`:   {4, 7},
		`[[:punct:]]`:    {3, 5, 6},
		`[[:space:]]`:    {4},
		`[[:blank:]]`:    {4},
		`[[:cntrl:]]`:    {7},
		`\s`:             {4},
		`\<t`:            nil,
		`caf\>`:          nil,
		`é\b`:            {1, 2},
		`\<Été\>`:        {1},
		`\bcaf\b\|\bx\b`: {3},
		`a\{02\}`:        {8},
	} {
		assert.Equal(t, want, matching(t, pattern, lines), pattern)
	}
}

func TestPatternsThatCannotBeMatchedAreRefused(t *testing.T) {
	for _, pattern := range []string{`\(a\)\1`, `[a`, `a\`, `a\)`, `a\{x`, `[z-a]`, `[[=a=]]`, `\<.`, `a\{2,1\}`, `[]`, `a\{\}`, `[:alpha:]`, "\xff"} {
		_, err := compile(pattern)
		assert.Error(t, err, pattern)
	}
}
