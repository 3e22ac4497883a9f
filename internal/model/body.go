package model

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

const (
	// longString is the length from which a string is not copied into a body, but escaped as it is sent.
	longString   = 256
	paragraphGap = "\n\n"
)

// paragraphs are sent as one string, with a blank line between each two.
type paragraphs []string

// A requestBody is the JSON of a request, to be read once. It refers to the preamble and
// the history's texts where they are, and lets go of each segment that has been read.
type requestBody struct {
	segments []segment
	size     int // of the whole, in bytes
}

// A segment is some JSON, and then some text that belongs in the string which that leaves open.
type segment struct {
	json []byte
	text string
}

func (b *requestBody) Read(into []byte) (n int, err error) {
	for n < len(into) && len(b.segments) > 0 {
		next := &b.segments[0]
		n += next.read(into[n:])
		if len(next.json) == 0 && next.text == "" {
			*next = segment{}
			b.segments = b.segments[1:]
		}
	}
	if len(b.segments) == 0 {
		return n, io.EOF
	}
	return n, nil
}

// checksum tells one body from another. It must be taken before the body is read.
func (b *requestBody) checksum() uint64 {
	var sum xxhash.Digest
	sum.Reset()
	for _, next := range b.segments {
		_, _ = sum.Write(next.json) // neither can fail
		_, _ = sum.WriteString(next.text)
	}
	return sum.Sum64()
}

func (p *segment) read(into []byte) int {
	if len(p.json) > 0 || p.text == "" {
		n := copy(into, p.json)
		p.json = p.json[n:]
		return n
	}
	fitting := min(len(into)/escapeRoom, len(p.text))
	if fitting == 0 { // the next escape may have to be split between two reads
		escaped := make([]byte, escapeRoom)
		p.json = escaped[:escape(escaped, p.text[:1])]
		p.text = p.text[1:]
		return 0
	}
	n := escape(into, p.text[:fitting])
	p.text = p.text[fitting:]
	return n
}

// encodeBody joins a request's preamble to the rest of its body. The object that describe returns
// must end with the list of messages, and rest must start with the same list, which is not empty.
// The preamble's part is encoded on first use.
func encodeBody(req *Request, describe func(*Preamble, preambleForm) any, rest any) (*requestBody, error) {
	encoder := bodyEncoders.Get().(*bodyEncoder)
	defer encoder.release()
	frame, err := jsonv2.Marshal(rest, encoder.options)
	if err != nil {
		return nil, err
	}

	form := preambleForm{api: req.Model.API, cache: req.Model.Cache, gemini: isGemini(req.Model)}
	body := &requestBody{segments: make([]segment, 0, len(encoder.gaps)+2)}
	body.add(req.Preamble.opening(form, describe), "")
	from := bytes.IndexByte(frame, '[') + 1
	for _, gap := range encoder.gaps {
		body.add(frame[from:gap.offset], gap.text)
		from = gap.offset
	}
	body.add(frame[from:], "")
	return body, nil
}

func (b *requestBody) add(json []byte, text string) {
	b.segments = append(b.segments, segment{json: json, text: text})
	b.size += len(json) + escapedLength(text)
}

// A bodyEncoder has a request encoded with an empty string for each long one, and notes what belongs there.
// They are pooled, since the options remember what they have found out about each type.
type bodyEncoder struct {
	options jsonv2.Options
	gaps    []gap
}

type gap struct {
	offset int
	text   string
}

var bodyEncoders = sync.Pool{New: func() any {
	e := &bodyEncoder{}
	marshalers := jsonv2.JoinMarshalers(jsonv2.MarshalToFunc(e.writeString), jsonv2.MarshalToFunc(e.writeParagraphs))
	// Tags are read as encoding/json reads them. No request is put in a page.
	e.options = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false),
		jsontext.EscapeForJS(false), jsonv2.WithMarshalers(marshalers))
	return e
}}

func (e *bodyEncoder) release() {
	e.gaps = nil
	bodyEncoders.Put(e)
}

func (e *bodyEncoder) writeString(out *jsontext.Encoder, text *string) error {
	return e.writeParagraphs(out, &paragraphs{*text})
}

func (e *bodyEncoder) writeParagraphs(out *jsontext.Encoder, texts *paragraphs) error {
	if !slices.ContainsFunc(*texts, isLong) || slices.ContainsFunc(*texts, needsRepair) {
		return out.WriteToken(jsontext.String(strings.Join(*texts, paragraphGap)))
	}
	err := out.WriteToken(jsontext.String(""))
	betweenQuotes := int(out.OutputOffset()) - 1
	for i, text := range *texts {
		if i > 0 {
			e.gaps = append(e.gaps, gap{betweenQuotes, paragraphGap})
		}
		e.gaps = append(e.gaps, gap{betweenQuotes, text})
	}
	return err
}

func isLong(text string) bool      { return len(text) >= longString }
func needsRepair(text string) bool { return !utf8.ValidString(text) }
