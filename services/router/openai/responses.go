package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/validate"
)

type responseRequest struct {
	sharedFields
	Input              json.RawMessage `json:"input"`
	Instructions       string          `json:"instructions"`
	PreviousResponseID string          `json:"previous_response_id"`
	Conversation       json.RawMessage `json:"conversation"`
	Background         bool            `json:"background"`
	Store              *bool           `json:"store"`
	MaxOutputTokens    *int32          `json:"max_output_tokens"`
	Text               json.RawMessage `json:"text"`
	Reasoning          json.RawMessage `json:"reasoning"`
}

func (s *Server) createResponse(w http.ResponseWriter, req *http.Request) error {
	var body responseRequest
	if err := readBody(req, &body); err != nil {
		return err
	}
	in, err := newRequest(req, body.sharedFields)
	if err != nil {
		return err
	}
	for _, parse := range []func(*request) error{body.parseSettings, body.parsePlace, body.parseInput} {
		if err := parse(in); err != nil {
			return err
		}
	}
	return s.answer(w, req, in, responseForm{})
}

func (body *responseRequest) parseSettings(in *request) error {
	var text struct {
		Format json.RawMessage `json:"format"`
	}
	var reasoning struct {
		Effort  string `json:"effort"`
		Summary string `json:"summary"` // the children's progress is always given
	}
	if err := decodeObject("text", body.Text, &text); err != nil {
		return err
	}
	if err := decodeObject("reasoning", body.Reasoning, &reasoning); err != nil {
		return err
	}
	if err := decodeObject("stream_options", body.StreamOptions, &struct{}{}); err != nil {
		return err
	}
	if err := in.setMaxOutput("max_output_tokens", body.MaxOutputTokens); err != nil {
		return err
	}
	if err := in.setEffort("reasoning.effort", reasoning.Effort); err != nil {
		return err
	}
	in.Options.Reasoning = given(body.Reasoning)
	in.Options.ToolChoice = given(body.ToolChoice)
	in.Options.Tools = "[" + strings.Join(showEach(body.Tools, compact), ",") + "]"
	if given(text.Format) != "" {
		in.Options.Text = given(body.Text)
	}
	return in.setFormat("text.format", text.Format)
}

// parsePlace reads what the response goes on from, and how it is kept.
func (body *responseRequest) parsePlace(in *request) error {
	var conversation struct {
		ID string `json:"id"`
	}
	if isString(body.Conversation) {
		conversation.ID = textOf(body.Conversation)
	} else if err := decodeObject("conversation", body.Conversation, &conversation); err != nil {
		return err
	}
	options := in.Options
	options.ConversationId = conversationID.parse(conversation.ID)
	options.PreviousResponseId = responseID.parse(body.PreviousResponseID)
	options.Background = body.Background
	options.Stored = body.Store == nil || *body.Store
	switch {
	case conversation.ID != "" && (body.PreviousResponseID != "" || in.Session != ""):
		return invalid("conversation cannot go with previous_response_id or %s", strings.ToLower(sessionHeader))
	case conversation.ID != "" && options.GetConversationId() == "":
		return notFound("conversation", conversation.ID)
	case body.PreviousResponseID != "" && options.GetPreviousResponseId() == "":
		return notFound("previous response", body.PreviousResponseID)
	case options.GetBackground() && !options.GetStored():
		return invalid("background needs store to be true")
	default:
		return nil
	}
}

func (body *responseRequest) parseInput(in *request) (err error) {
	if strings.TrimSpace(body.Instructions) != "" {
		in.Options.Instructions = body.Instructions
		if err := validate.Text("instructions", body.Instructions); err != nil {
			return err
		}
	}
	if isString(body.Input) {
		text := textOf(body.Input)
		in.Items = []*storev1.Item{textMessage(userRole, text)}
		return validate.Text("input", text)
	}
	var entries []json.RawMessage
	if len(body.Input) > 0 && json.Unmarshal(body.Input, &entries) != nil {
		return invalid("input must be a string or a list of items")
	}
	in.Items, err = parseItems("input", entries)
	return err
}

func isRetrievable(rec *storev1.Response) bool {
	return rec.GetOptions().GetStored() && !rec.GetDeleted()
}

// namedResponse returns the response in a request's path, and the context to go on in.
func (s *Server) namedResponse(req *http.Request) (context.Context, *storev1.Response, error) {
	ctx, err := s.lookupContext(req)
	if err != nil {
		return nil, nil, err
	}
	rec, err := s.DB.Response(ctx, responseID.parse(req.PathValue("id")))
	if err == nil && !isRetrievable(rec) {
		err = notFound("response", req.PathValue("id"))
	}
	return ctx, rec, err
}

func (s *Server) getResponse(w http.ResponseWriter, req *http.Request) error {
	ctx, rec, err := s.namedResponse(req)
	if err != nil {
		return err
	}
	query := req.URL.Query()
	asStream, err := strconv.ParseBool(cmp.Or(query.Get("stream"), "false"))
	switch {
	case err != nil:
		return invalid("stream must be true or false")
	case asStream:
		return s.resumeStream(w, req, rec)
	case query.Has("starting_after"):
		return invalid("starting_after needs stream=true")
	}
	rec, err = s.refresh(ctx, rec)
	if err == nil {
		writeJSON(w, http.StatusOK, showResponse(rec))
	}
	return err
}

func (s *Server) resumeStream(w http.ResponseWriter, req *http.Request, rec *storev1.Response) error {
	if !rec.GetOptions().GetBackground() {
		return invalid("stream: only a response that was made with background can be streamed again")
	}
	after, err := strconv.Atoi(cmp.Or(req.URL.Query().Get("starting_after"), "-1"))
	if err != nil {
		return invalid("starting_after must be an event's sequence_number")
	}
	feed, err := s.Trees.Follow(rec.GetRunId())
	if err != nil {
		return err
	}
	defer feed.Close()
	out := openEvents(w)
	defer out.close()
	stream := &eventStream{out: out, after: after}
	stream.begin(rec)
	s.streamStored(req, rec, feed, stream, out)
	return nil
}

// stopIfLast stops a response's tree, unless a later response has gone on with it.
func (s *Server) stopIfLast(ctx context.Context, rec *storev1.Response) (*storev1.Response, error) {
	next, err := s.DB.ResponseAfter(ctx, rec.GetId())
	if err != nil || next != nil {
		return rec, err
	}
	return s.stop(ctx, rec)
}

func (s *Server) cancelResponse(w http.ResponseWriter, req *http.Request) error {
	ctx, rec, err := s.namedResponse(req)
	if err != nil {
		return err
	}
	rec, err = s.stopIfLast(ctx, rec)
	if err == nil {
		writeJSON(w, http.StatusOK, showResponse(rec))
	}
	return err
}

func (s *Server) deleteResponse(w http.ResponseWriter, req *http.Request) error {
	ctx, rec, err := s.namedResponse(req)
	if err != nil {
		return err
	}
	rec, err = s.stopIfLast(ctx, rec)
	if err != nil {
		return err
	}
	_, err = s.update(ctx, rec, func(next *storev1.Response) (bool, error) {
		next.Deleted = true
		next.Input = nil
		next.Output = nil
		next.NewGuidance = ""
		next.Options = &storev1.ResponseOptions{PreviousResponseId: next.GetOptions().GetPreviousResponseId()}
		return true, nil
	})
	if err == nil {
		writeDeleted(w, "response", responseID.show(rec.GetId()))
	}
	return err
}

func (s *Server) listInputItems(w http.ResponseWriter, req *http.Request) error {
	_, rec, err := s.namedResponse(req)
	if err != nil {
		return err
	}
	page, order, err := pageOf(req, usualItemPage)
	if err != nil {
		return err
	}
	items := rec.GetInput()
	if order == store.NewestFirst {
		slices.Reverse(items)
	}
	if page.Token != "" {
		last := slices.IndexFunc(items, func(item *storev1.Item) bool { return item.GetId() == page.Token })
		if last < 0 {
			return notFound("input item", page.Token)
		}
		items = items[last+1:]
	}
	size := min(len(items), int(page.Size))
	writeList(w, showEach(items[:size], showItem), size < len(items))
	return nil
}
