package model

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sync"
)

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 2<<10) }}

// events reads the data of server-sent events, or lines of JSON. Every API
// repeats an event's name inside its data, so the other fields are of no use.
type events struct {
	in         *bufio.Reader
	jsonLines  bool
	long, data []byte
	// stray holds the first lines that are no part of an event: a server may answer 200 with a page or plain JSON.
	stray []byte
}

func newEvents(r io.Reader, jsonLines bool) events {
	in := readers.Get().(*bufio.Reader)
	in.Reset(r)
	return events{in: in, jsonLines: jsonLines}
}

func (e *events) close() {
	e.in.Reset(nil)
	readers.Put(e.in)
}

// next returns the next event's data, which is valid until the following call.
func (e *events) next() ([]byte, error) {
	if e.jsonLines {
		return e.nextObject()
	}
	return e.nextEvent()
}

func (e *events) nextObject() ([]byte, error) {
	for {
		line, err := e.line()
		line = bytes.TrimSpace(line)
		if bytes.HasPrefix(line, []byte("{")) && (err == nil || errors.Is(err, io.EOF)) {
			return line, nil
		}
		e.keepStray(line)
		if err != nil {
			return nil, err
		}
	}
}

func (e *events) keepStray(line []byte) {
	e.stray = append(e.stray, line[:min(len(line), maxErrorBody-len(e.stray))]...)
}

// nextEvent also takes an event that lacks only its closing blank line.
func (e *events) nextEvent() ([]byte, error) {
	e.data = e.data[:0]
	for {
		line, err := e.line()
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		line = bytes.TrimRight(bytes.TrimPrefix(line, []byte("\uFEFF")), "\r\n")
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch string(field) {
		case "data":
			e.data = append(e.data, value...)
			e.data = append(e.data, '\n')
			if len(e.data) > maxReply {
				return nil, tooLong()
			}
		case "", "event", "id", "retry":
		default:
			e.keepStray(line)
		}
		if len(line) == 0 || err != nil {
			if data := bytes.TrimSpace(e.data); len(data) > 0 {
				return data, nil
			}
			e.data = e.data[:0]
		}
		if err != nil {
			return nil, err
		}
	}
}

// line reads a line of any length up to maxReply, in linear time.
func (e *events) line() ([]byte, error) {
	line, err := e.in.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return line, err
	}
	e.long = append(e.long[:0], line...)
	for errors.Is(err, bufio.ErrBufferFull) {
		line, err = e.in.ReadSlice('\n')
		e.long = append(e.long, line...)
		if len(e.long) > maxReply {
			return nil, tooLong()
		}
	}
	return e.long, err
}
