package openai

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/record"
)

// inProgress is the status of a response or an item that has not ended.
const inProgress = "in_progress"

// A shownItem is an item as a caller gets it. Clients refuse one that lacks a field of its type, even an empty one.
type shownItem struct {
	ID        string      `json:"id"`
	Type      string      `json:"type"`
	Status    string      `json:"status"`
	Role      string      `json:"role,omitempty"`
	Phase     string      `json:"phase,omitempty"`
	Content   []shownPart `json:"content,omitzero"`
	Summary   []shownPart `json:"summary,omitzero"`
	CallID    string      `json:"call_id,omitempty"`
	Name      string      `json:"name,omitempty"`
	Arguments *string     `json:"arguments,omitempty"`
	Output    *string     `json:"output,omitempty"`
}

type shownPart struct {
	Type        string     `json:"type"`
	Text        *string    `json:"text,omitempty"`
	Annotations []struct{} `json:"annotations,omitzero"`
	Logprobs    []struct{} `json:"logprobs,omitzero"`
	FileID      string     `json:"file_id,omitempty"`
	Filename    string     `json:"filename,omitempty"`
	FileData    string     `json:"file_data,omitempty"`
	ImageURL    string     `json:"image_url,omitempty"`
	Detail      string     `json:"detail,omitempty"`
}

func showItem(item *storev1.Item) shownItem {
	shown := shownItem{
		ID:     item.GetId(),
		Type:   snakeCase(record.Word(item.GetType())),
		Status: record.Word(completed),
		Role:   record.Word(item.GetRole()),
		CallID: item.GetCallId(),
		Name:   item.GetName(),
	}
	if item.GetCommentary() {
		shown.Phase = "commentary"
	}
	switch item.GetType() {
	case callItem:
		shown.Arguments = new(item.GetArguments())
	case resultItem:
		shown.Output = new(textOfItem(item))
	case reasoningItem:
		shown.Summary = showEach(item.GetParts(), func(part *storev1.ItemPart) shownPart {
			return summaryText(part.GetText())
		})
	default:
		shown.Content = showEach(item.GetParts(), func(part *storev1.ItemPart) shownPart {
			return showPart(part, item.GetRole())
		})
	}
	return shown
}

// showEach never returns nil, which JSON would have as null.
func showEach[Stored, Shown any](all []Stored, show func(Stored) Shown) []Shown {
	shown := make([]Shown, len(all))
	for i, one := range all {
		shown[i] = show(one)
	}
	return shown
}

func showPart(part *storev1.ItemPart, role storev1.ItemRole) shownPart {
	image, file := part.GetImage(), part.GetFile()
	switch {
	case image != nil:
		return shownPart{
			Type: "input_image", FileID: fileID.show(image.GetUploadId()), ImageURL: dataURL(image), Detail: "auto",
		}
	case file != nil:
		return shownPart{
			Type:     "input_file",
			FileID:   fileID.show(file.GetUploadId()),
			Filename: file.GetName(),
			FileData: dataURL(file),
		}
	case role == assistantRole:
		return outputText(part.GetText())
	default:
		return shownPart{Type: "input_text", Text: new(part.GetText())}
	}
}

func outputText(text string) shownPart {
	return shownPart{Type: "output_text", Text: &text, Annotations: []struct{}{}, Logprobs: []struct{}{}}
}

func summaryText(text string) shownPart { return shownPart{Type: "summary_text", Text: &text} }

func dataURL(file *storev1.ItemFile) string {
	if file.GetUploadId() != "" {
		return ""
	}
	mediaType, _, _ := strings.Cut(http.DetectContentType(file.GetData()), ";")
	return "data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(file.GetData())
}

// A shownResponse has all of OpenAI's fields, with null where one is empty, and RunID besides.
type shownResponse struct {
	ID                 string             `json:"id"`
	Object             string             `json:"object"`
	RunID              string             `json:"run_id"`
	CreatedAt          int64              `json:"created_at"`
	CompletedAt        *int64             `json:"completed_at"`
	Status             string             `json:"status"`
	Error              *errorDetail       `json:"error"`
	IncompleteDetails  *incompleteDetails `json:"incomplete_details"`
	Model              string             `json:"model"`
	Output             []shownItem        `json:"output"`
	Usage              *responseUsage     `json:"usage"`
	PreviousResponseID *string            `json:"previous_response_id"`
	Conversation       *conversationName  `json:"conversation"`
	Instructions       *string            `json:"instructions"`
	Tools              json.RawMessage    `json:"tools"`
	ToolChoice         json.RawMessage    `json:"tool_choice"`
	ParallelToolCalls  bool               `json:"parallel_tool_calls"`
	Text               json.RawMessage    `json:"text"`
	Reasoning          json.RawMessage    `json:"reasoning"`
	Temperature        *float64           `json:"temperature"`
	TopP               float64            `json:"top_p"`
	TopLogprobs        int                `json:"top_logprobs"`
	PresencePenalty    float64            `json:"presence_penalty"`
	FrequencyPenalty   float64            `json:"frequency_penalty"`
	MaxOutputTokens    *int32             `json:"max_output_tokens"`
	MaxToolCalls       *int               `json:"max_tool_calls"`
	Truncation         string             `json:"truncation"`
	Store              bool               `json:"store"`
	Background         bool               `json:"background"`
	ServiceTier        string             `json:"service_tier"`
	Metadata           map[string]string  `json:"metadata"`
	SafetyIdentifier   *string            `json:"safety_identifier"`
	PromptCacheKey     *string            `json:"prompt_cache_key"`
}

type incompleteDetails struct {
	Reason string `json:"reason"`
}

type conversationName struct {
	ID string `json:"id"`
}

type responseUsage struct {
	Input         int64        `json:"input_tokens"`
	Output        int64        `json:"output_tokens"`
	Total         int64        `json:"total_tokens"`
	InputDetails  cachedTokens `json:"input_tokens_details"`
	OutputDetails struct {
		Reasoning int64 `json:"reasoning_tokens"` // brood does not count them apart
	} `json:"output_tokens_details"`
}

func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func shownMetadata(metadata map[string]string) map[string]string {
	if metadata == nil {
		return map[string]string{}
	}
	return metadata
}

// showBeginning shows a response as it was when it was made.
func showBeginning(rec *storev1.Response) *shownResponse {
	options := rec.GetOptions()
	return &shownResponse{
		ID:                 responseID.show(rec.GetId()),
		Object:             "response",
		RunID:              rec.GetRunId(),
		CreatedAt:          rec.GetCreatedAt().GetSeconds(),
		Status:             inProgress,
		Model:              options.GetModel(),
		Output:             []shownItem{},
		PreviousResponseID: orNull(responseID.show(options.GetPreviousResponseId())),
		Conversation:       orNull(conversationName{conversationID.show(options.GetConversationId())}),
		Instructions:       orNull(options.GetInstructions()),
		Tools:              json.RawMessage(cmp.Or(options.GetTools(), "[]")),
		ToolChoice:         json.RawMessage(cmp.Or(options.GetToolChoice(), `"auto"`)),
		ParallelToolCalls:  !options.GetOneCallAtATime(),
		Text:               json.RawMessage(cmp.Or(options.GetText(), `{"format":{"type":"text"}}`)),
		Reasoning:          json.RawMessage(cmp.Or(options.GetReasoning(), "null")),
		Temperature:        options.Temperature,
		TopP:               1,
		MaxOutputTokens:    orNull(options.GetMaxOutputTokens()),
		Truncation:         "auto",
		Store:              options.GetStored(),
		Background:         options.GetBackground(),
		ServiceTier:        "default",
		Metadata:           shownMetadata(options.GetMetadata()),
		SafetyIdentifier:   orNull(options.GetUser()),
		PromptCacheKey:     orNull(options.GetPromptCacheKey()),
	}
}

func showResponse(rec *storev1.Response) *shownResponse {
	shown := showBeginning(rec)
	shown.Output = showEach(rec.GetOutput(), showItem)
	end := rec.GetEnd()
	if end == nil {
		return shown
	}
	used := tokensOf(rec)
	shown.Status = record.Word(end.GetStatus())
	shown.Usage = &responseUsage{
		Input:        used.input,
		Output:       used.output,
		Total:        used.input + used.output,
		InputDetails: cachedTokens{used.cached},
	}
	switch end.GetStatus() {
	case completed:
		shown.CompletedAt = new(end.GetAt().GetSeconds())
	case incomplete:
		shown.IncompleteDetails = &incompleteDetails{"max_output_tokens"}
	default:
		shown.Error = new(runFailure(end).Error)
	}
	return shown
}
