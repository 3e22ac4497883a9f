package record

import broodv1 "github.com/brood-agents/brood/gen/brood/v1"

const (
	bytesPerToken  = 4
	tokensPerImage = 1600
	// resultFrameBytes is about what stands around a child's reply when its parent reads it.
	resultFrameBytes = 200
)

// EstimateTokens guesses what a message adds to a prompt, for want of any model's tokenizer.
func EstimateTokens(m *broodv1.Message) int64 {
	size := 0
	for _, part := range m.GetParts() {
		switch kind := part.GetKind().(type) {
		case *broodv1.Part_Text:
			size += len(kind.Text)
		case *broodv1.Part_Reasoning:
			size += len(kind.Reasoning.GetText())
		case *broodv1.Part_ToolCall:
			size += len(kind.ToolCall.GetName()) + len(kind.ToolCall.GetArguments())
		case *broodv1.Part_ToolResult:
			size += len(kind.ToolResult.GetText())
		case *broodv1.Part_ChildResult:
			child := kind.ChildResult.GetRun()
			size += len(child.GetReply()) + len(child.GetPartial()) + resultFrameBytes
		case *broodv1.Part_Image:
			size += tokensPerImage * bytesPerToken
		}
	}
	return TokensIn(size)
}

// TokensIn guesses the tokens in this many bytes of text.
func TokensIn(bytes int) int64 { return int64(bytes+bytesPerToken-1) / bytesPerToken }
