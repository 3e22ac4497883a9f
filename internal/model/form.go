package model

import (
	"crypto/sha256"
	"errors"
	"io"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
)

// A Digest names a part of a preamble. It is the start of a SHA-256, or empty for an empty part.
type Digest string

const digestBytes = 16

func digestOf(data []byte) Digest {
	if len(data) == 0 {
		return ""
	}
	sum := sha256.Sum256(data)
	return Digest(sum[:digestBytes])
}

// Parts has one value for each part of a preamble: its tools, its system prompt and its notes.
type Parts[T any] [3]T

const (
	toolsPart = iota
	systemPart
	notesPart
)

// Digests names the parts that Data returns.
func (p *Preamble) Digests() Parts[Digest] { return p.digests }

// Data returns the preamble in the form in which it is stored.
func (p *Preamble) Data() Parts[[]byte] {
	return Parts[[]byte]{encodeTools(p.given), []byte(p.system), []byte(p.notes)}
}

// DigestsIn names the parts of the preamble that a request had.
func DigestsIn(form *storev1.RequestForm) Parts[Digest] {
	return Parts[Digest]{Digest(form.GetTools()), Digest(form.GetSystem()), Digest(form.GetNotes())}
}

func encodeTools(tools []Tool) []byte {
	stored := &storev1.PromptTools{}
	for _, tool := range tools {
		stored.Tools = append(stored.Tools, &storev1.PromptTool{
			Name: []byte(tool.Name), Description: []byte(tool.Description), Schema: tool.Schema,
		})
	}
	data, _ := stored.MarshalVT() // no field of it can fail
	return data
}

func decodePreamble(data Parts[[]byte]) (*Preamble, error) {
	stored := &storev1.PromptTools{}
	if err := stored.UnmarshalVT(data[toolsPart]); err != nil {
		return nil, err
	}
	var tools []Tool
	for _, tool := range stored.GetTools() {
		tools = append(tools, Tool{string(tool.GetName()), string(tool.GetDescription()), tool.GetSchema()})
	}
	return NewPreamble(string(data[systemPart]), tools).WithNotes(string(data[notesPart])), nil
}

// form describes a request that is about to be sent with this body.
func (req *Request) form(body *requestBody) *storev1.RequestForm {
	form := &storev1.RequestForm{
		Tools: []byte(req.digests[toolsPart]), System: []byte(req.digests[systemPart]),
		Notes:    []byte(req.digests[notesPart]),
		Model:    traitsOf(req.Model),
		Thinking: string(req.Thinking), MaxTokens: int32(req.MaxTokens), CacheKey: req.CacheKey,
		HasFormat: req.Format != nil, FormatBeforeTools: req.FormatBeforeTools,
		Enforced:         req.enforced.schema != nil || req.enforced.demand != nil,
		WithoutReasoning: req.withoutReasoning,
		Checksum:         body.checksum(),
	}
	if req.Demand != nil {
		form.DemandedTool = &req.Demand.Name
	}
	return form
}

func traitsOf(m *config.Model) *storev1.ModelTraits {
	return &storev1.ModelTraits{
		Provider: m.Provider, Id: m.ID, Api: string(m.API), VendorHost: vendorHostOf(m),
		Reasoning: m.Reasoning, Images: m.Images, NoTools: m.NoTools, Temperature: m.Temperature,
		CacheRetention: string(m.Cache), OllamaWindow: int32(m.OllamaWindow),
	}
}

func modelWith(traits *storev1.ModelTraits) *config.Model {
	return &config.Model{
		Provider: traits.GetProvider(), ID: traits.GetId(), API: config.API(traits.GetApi()),
		BaseURL: traits.GetVendorHost(), Reasoning: traits.GetReasoning(), Images: traits.GetImages(),
		NoTools: traits.GetNoTools(), Temperature: traits.Temperature,
		Cache: config.CacheRetention(traits.GetCacheRetention()), OllamaWindow: int(traits.GetOllamaWindow()),
	}
}

// ErrOtherBody means that a body has come out otherwise than it was sent.
var ErrOtherBody = errors.New("the body is not the one that was sent")

// Rebuild writes a request's body again. The schema is that of its Format, if it had one.
func Rebuild(
	form *storev1.RequestForm, preamble Parts[[]byte], messages []*broodv1.Message, schema string,
) (string, error) {
	req, err := requestOf(form, preamble, messages, schema)
	if err != nil {
		return "", err
	}
	body, err := protocolOf(req.Model).encode(&req)
	if err != nil {
		return "", err
	}
	if body.checksum() != form.GetChecksum() {
		return "", ErrOtherBody
	}
	var text strings.Builder
	text.Grow(body.size)
	_, err = io.Copy(&text, body)
	return text.String(), err
}

func requestOf(
	form *storev1.RequestForm, data Parts[[]byte], messages []*broodv1.Message, schema string,
) (Request, error) {
	preamble, err := decodePreamble(data)
	if err != nil {
		return Request{}, err
	}
	req := Request{
		Model:    modelWith(form.GetModel()),
		Preamble: preamble, Messages: messages, Thinking: config.Thinking(form.GetThinking()),
		MaxTokens: int(form.GetMaxTokens()), CacheKey: form.GetCacheKey(),
		FormatBeforeTools: form.GetFormatBeforeTools(), withoutReasoning: form.GetWithoutReasoning(),
	}
	if form.GetHasFormat() {
		req.Format = NewFormat(schema)
	}
	if form.DemandedTool != nil {
		req.Demand = &ToolDemand{Name: form.GetDemandedTool()}
	}
	req.complete()
	if !form.GetEnforced() {
		return unconstrained(req), nil
	}
	req, _ = constrained(req)
	return req, nil
}
