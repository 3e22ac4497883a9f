package model

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// asV1 has the faster encoder read tags as encoding/json does. No request is put in a page.
var asV1 = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false), jsontext.EscapeForJS(false))

// encodeBody joins a request's preamble to the rest of its body. The object that describe returns
// must end with the list of messages, and rest must start with the same list, which is not empty.
// The preamble's part is encoded on first use, and only copied after that.
func encodeBody(req *Request, describe func(*Preamble, preambleForm) any, rest any) ([]byte, error) {
	form := preambleForm{api: req.Model.API, cache: req.Model.Cache, gemini: isGemini(req.Model)}
	opening := req.Preamble.opening(form, describe)
	// The rest is written where it will stay, and the opening then takes the place of its start.
	body := bytes.NewBuffer(make([]byte, len(opening), len(opening)+likelySize(req)))
	if err := jsonv2.MarshalWrite(body, rest, asV1); err != nil {
		return nil, err
	}
	whole := body.Bytes()[bytes.IndexByte(body.Bytes(), '[')+1-len(opening):]
	copy(whole, opening)
	return whole, nil
}

// likelySize leaves room for escapes and names, so that a large history is seldom copied as it is encoded.
func likelySize(req *Request) int {
	size := 1024
	for _, message := range req.Messages {
		size += message.SizeVT()*11/8 + 128
	}
	return size
}

// forgetOnceSent lets a request's body be collected when it has been written. A call lasts
// for far longer, and would hold its history twice. If it must be sent again, it is encoded again.
func forgetOnceSent(post *http.Request, body []byte, encode func() ([]byte, error)) *http.Request {
	first := bytes.NewReader(body)
	var isRepeated atomic.Bool
	post = post.WithContext(httptrace.WithClientTrace(post.Context(), &httptrace.ClientTrace{
		WroteRequest: func(httptrace.WroteRequestInfo) {
			if !isRepeated.Load() && first.Len() == 0 {
				first.Reset(nil)
			}
		},
	}))
	post.Body = io.NopCloser(first)
	post.GetBody = func() (io.ReadCloser, error) {
		isRepeated.Store(true)
		again, err := encode()
		return io.NopCloser(bytes.NewReader(again)), err
	}
	return post
}
