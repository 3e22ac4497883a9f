package model

// A reasoningDetail is an item of OpenRouter's reasoning_details. It streams
// in pieces, and must go back whole for the signature to hold.
type reasoningDetail struct {
	Type      string `json:"type"`
	ID        string `json:"id,omitempty"`
	Format    string `json:"format,omitempty"`
	Index     int    `json:"index"`
	Text      string `json:"text,omitempty"`
	Summary   string `json:"summary,omitempty"`
	Data      string `json:"data,omitempty"`
	Signature string `json:"signature,omitempty"`
}

type reasoningDetails []*gatheredDetail

type gatheredDetail struct {
	reasoningDetail
	text, summary []byte
}

func (c *chatDecoder) addDetail(piece reasoningDetail) {
	c.size += len(piece.Text) + len(piece.Summary) + len(piece.Signature)
	if n := len(c.details); n == 0 || !c.details[n-1].goesOnWith(piece) {
		const overhead = 64
		c.size += overhead + len(piece.Type) + len(piece.ID) + len(piece.Format) + len(piece.Data)
		c.details = append(c.details, &gatheredDetail{reasoningDetail: piece})
		c.seal = c.sealDetails
	}
	last := c.details[len(c.details)-1]
	last.text, last.summary = append(last.text, piece.Text...), append(last.summary, piece.Summary...)
	last.Signature = piece.Signature
}

func (g *gatheredDetail) goesOnWith(piece reasoningDetail) bool {
	return g.Type == piece.Type && g.Index == piece.Index && g.Signature == "" && g.Data == "" && piece.Data == ""
}

// sealDetails stores the details in place of the plain reasoning, which repeats them.
func (c *chatDecoder) sealDetails() {
	whole := make([]reasoningDetail, len(c.details))
	for i, detail := range c.details {
		whole[i] = detail.reasoningDetail
		whole[i].Text, whole[i].Summary = string(detail.text), string(detail.summary)
		if call := c.byID[detail.ID]; call != nil { // Gemini's signature names its call, whose id is now ours
			whole[i].ID = call.id
		}
	}
	if c.reasoning == nil {
		c.reasoning = &block{}
		c.blocks = append([]*block{c.reasoning}, c.blocks...)
	}
	*c.reasoning = block{kind: reasoningBlock, name: fieldReasoningDetails, opaque: string(mustMarshal(whole))}
}
