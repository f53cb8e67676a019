package main

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
)

// A line longer than this is matched as a stream, which is slower but takes no more memory.
const lineBuffer = 256 << 10

// countLines counts the matching lines that begin in a block. A line that crosses the block's end is read to its own
// end, and skipped by the blocks that it runs into, so each line is counted once.
func countLines(file io.ReadSeeker, offset, length int64, pattern *regexp.Regexp) (count int64, err error) {
	// The byte before the block tells whether a line begins with it.
	start, end := max(offset-1, 0), offset+length
	if _, err := file.Seek(start, io.SeekStart); err != nil {
		return 0, err
	}
	lines := &lineReader{source: bufio.NewReaderSize(zeroEndsLine{file}, lineBuffer), position: start}
	if offset > 0 {
		for lines.next(); lines.more && lines.position < end; {
			lines.next()
		}
	}
	for lines.position < end && lines.err == nil {
		before := lines.position
		if lines.next(); lines.position > before && lines.matches(pattern) {
			count++
		}
	}
	if errors.Is(lines.err, io.EOF) {
		return count, nil
	}
	return count, lines.err
}

// zeroEndsLine turns zero bytes into newlines, which is how grep counts in a file that has any.
type zeroEndsLine struct{ io.Reader }

func (z zeroEndsLine) Read(p []byte) (int, error) {
	n, err := z.Reader.Read(p)
	if bytes.IndexByte(p[:n], 0) >= 0 {
		copy(p, bytes.ReplaceAll(p[:n], []byte{0}, []byte("\n")))
	}
	return n, err
}

// lineReader reads lines in pieces of at most its buffer.
type lineReader struct {
	source   *bufio.Reader
	position int64
	piece    []byte // without the line's end
	more     bool   // the line goes on
	err      error
}

func (l *lineReader) next() {
	piece, err := l.source.ReadSlice('\n')
	l.position += int64(len(piece))
	l.piece, l.more = bytes.TrimSuffix(piece, []byte("\n")), errors.Is(err, bufio.ErrBufferFull)
	if !l.more {
		l.err = err
	}
}

// matches tests the line whose first piece has been read, and reads the rest of it.
func (l *lineReader) matches(pattern *regexp.Regexp) bool {
	if !l.more {
		return pattern.Match(l.piece)
	}
	matched := pattern.MatchReader(bufio.NewReader(l))
	for l.more {
		l.next()
	}
	return matched
}

// Read yields the rest of the current line.
func (l *lineReader) Read(p []byte) (int, error) {
	for len(l.piece) == 0 {
		if !l.more {
			return 0, io.EOF
		}
		l.next()
	}
	n := copy(p, l.piece)
	l.piece = l.piece[n:]
	return n, nil
}
