package shell

import (
	"strings"
	"sync"
	"unicode/utf8"
)

// A Log keeps the end of what is written to it. It is safe for concurrent use.
type Log struct {
	Limit int // bytes kept

	mu    sync.Mutex
	tail  []byte
	total int64
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tail = append(l.tail, p...)
	if len(l.tail) > 2*l.Limit {
		l.tail = append(l.tail[:0], l.tail[len(l.tail)-l.Limit:]...)
	}
	l.total += int64(len(p))
	return len(p), nil
}

// Read returns the text from an offset on, or from as near after it as is kept, and where that starts and ends.
// Of a text longer than most bytes it returns the start, or with newest the end.
func (l *Log) Read(offset int64, most int, newest bool) (text string, start, end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	start = min(max(offset, l.total-int64(l.Limit), 0), l.total)
	if newest {
		start = max(start, l.total-int64(most))
	}
	rest := l.tail[len(l.tail)-int(l.total-start):]
	size := min(len(rest), most)
	for size < len(rest) && size > most-utf8.UTFMax && !utf8.RuneStart(rest[size]) {
		size--
	}
	return strings.ToValidUTF8(string(rest[:size]), "\uFFFD"), start, start + int64(size)
}
