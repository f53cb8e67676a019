package main

import (
	"errors"
	"io"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func countInBlocks(t *testing.T, text string, blockSize int, pattern *regexp.Regexp) (total int64) {
	for offset := 0; offset < len(text); offset += blockSize {
		n, err := countLines(strings.NewReader(text), int64(offset), int64(min(blockSize, len(text)-offset)), pattern)
		require.NoError(t, err)
		total += n
	}
	return total
}

func TestEachLineCountsOnceWhereverBlocksEnd(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		text := make([]byte, random.IntN(24))
		for i := range text {
			text[i] = "ab\n"[random.IntN(3)]
		}
		pattern := regexp.MustCompile([]string{"", "ab", "^a", "b$", "^$"}[random.IntN(5)])
		var want int64
		for line := range strings.Lines(string(text)) {
			if pattern.MatchString(strings.TrimSuffix(line, "\n")) {
				want++
			}
		}
		size := 1 + random.IntN(8)
		require.Equal(t, want, countInBlocks(t, string(text), size, pattern), "%q in blocks of %d, pattern %q", text, size, pattern)
	}
}

// A log that was truncated under its writer begins with them.
func TestZeroBytesEndLinesAsInGrep(t *testing.T) {
	for size := 1; size <= 8; size++ {
		assert.EqualValues(t, 3, countInBlocks(t, "a\x00a\nb\x00\x00a", size, regexp.MustCompile("^a")))
	}
}

func TestLinesLongerThanTheBufferAreMatchedWhole(t *testing.T) {
	for _, length := range []int{lineBuffer - 3, lineBuffer - 2, lineBuffer + 5} {
		long := "a" + strings.Repeat("-", length)
		text := long + "z\n" + long + "\naz\n" + long + "z"
		for _, blockSize := range []int{100_000, len(text)} {
			assert.EqualValues(t, 3, countInBlocks(t, text, blockSize, regexp.MustCompile("^a-*z$")))
		}
	}
}

type brokenFile struct{ io.Seeker }

func (brokenFile) Read([]byte) (int, error) { return 0, errors.New("checksum error") }

func TestReadErrorIsNoCount(t *testing.T) {
	_, err := countLines(brokenFile{strings.NewReader("")}, 5, 10, regexp.MustCompile(""))
	assert.ErrorContains(t, err, "checksum error")
}
