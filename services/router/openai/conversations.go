package openai

import (
	"context"
	"encoding/json"
	"net/http"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
)

func writeConversation(w http.ResponseWriter, rec *storev1.Conversation) {
	writeJSON(w, http.StatusOK, struct {
		ID        string            `json:"id"`
		Object    string            `json:"object"`
		CreatedAt int64             `json:"created_at"`
		Metadata  map[string]string `json:"metadata"`
	}{
		ID:        conversationID.show(rec.GetId()),
		Object:    "conversation",
		CreatedAt: rec.GetCreatedAt().GetSeconds(),
		Metadata:  shownMetadata(rec.GetMetadata()),
	})
}

func (s *Server) createConversation(w http.ResponseWriter, req *http.Request) error {
	var body struct {
		Items    []json.RawMessage `json:"items"`
		Metadata map[string]string `json:"metadata"`
	}
	if err := readBody(req, &body); err != nil {
		return err
	}
	if err := validate.Metadata(body.Metadata); err != nil {
		return err
	}
	owner, err := s.ownerOfNew(req)
	if err != nil {
		return err
	}
	rec := &storev1.Conversation{
		Id:        uid.New(),
		UserId:    owner.userID,
		CreatedAt: timestamppb.Now(),
		Metadata:  body.Metadata,
		Unclaimed: !owner.isNamed,
	}
	items, err := s.itemsFor(req.Context(), rec, body.Items)
	if err != nil {
		return err
	}
	err = s.DB.AddConversation(req.Context(), rec, owner.home, items)
	if err == nil {
		writeConversation(w, rec)
	}
	return err
}

// itemsFor reads items that are to be added to a conversation.
func (s *Server) itemsFor(
	ctx context.Context, to *storev1.Conversation, entries []json.RawMessage,
) ([]*storev1.Item, error) {
	items, err := parseItems("items", entries)
	if err != nil {
		return nil, err
	}
	items, err = s.resolveReferences(ctx, to.GetUserId(), items)
	if err != nil {
		return nil, err
	}
	return nameItems(items, to.GetId()), s.checkRoom(ctx, to.GetUserId(), store.SizeOfItems(items))
}

// namedConversation returns the conversation in a request's path, and the context to go on in. It first settles
// the conversation's last response, if that is due, so that its items are there and come before any others.
func (s *Server) namedConversation(req *http.Request) (context.Context, *storev1.Conversation, error) {
	ctx, err := s.lookupContext(req)
	if err != nil {
		return nil, nil, err
	}
	rec, err := s.DB.Conversation(ctx, conversationID.parse(req.PathValue("id")))
	if err != nil {
		return nil, nil, err
	}
	if rec == nil {
		return nil, nil, notFound("conversation", req.PathValue("id"))
	}
	last, err := s.DB.LastResponseOfConversation(ctx, rec.GetId())
	if last != nil {
		_, err = s.refresh(ctx, last)
	}
	return ctx, rec, err
}

func (s *Server) getConversation(w http.ResponseWriter, req *http.Request) error {
	_, rec, err := s.namedConversation(req)
	if err == nil {
		writeConversation(w, rec)
	}
	return err
}

func (s *Server) updateConversation(w http.ResponseWriter, req *http.Request) error {
	ctx, rec, err := s.namedConversation(req)
	if err != nil {
		return err
	}
	var body struct {
		Metadata map[string]string `json:"metadata"`
	}
	if err := readBody(req, &body); err != nil {
		return err
	}
	if err := validate.Metadata(body.Metadata); err != nil {
		return err
	}
	rec, err = s.DB.SetConversationMetadata(ctx, rec.GetId(), body.Metadata)
	if err == nil {
		writeConversation(w, rec)
	}
	return err
}

func (s *Server) deleteConversation(w http.ResponseWriter, req *http.Request) error {
	ctx, rec, err := s.namedConversation(req)
	if err != nil {
		return err
	}
	err = s.DB.DeleteConversation(ctx, rec)
	if err == nil {
		writeDeleted(w, "conversation.deleted", conversationID.show(rec.GetId()))
	}
	return err
}

func (s *Server) addItems(w http.ResponseWriter, req *http.Request) error {
	ctx, rec, err := s.namedConversation(req)
	if err != nil {
		return err
	}
	var body struct {
		Items []json.RawMessage `json:"items"`
	}
	if err := readBody(req, &body); err != nil {
		return err
	}
	items, err := s.itemsFor(ctx, rec, body.Items)
	if err != nil {
		return err
	}
	err = s.DB.AddConversationItems(ctx, rec, items)
	if err == nil {
		writeList(w, showEach(items, showItem), false)
	}
	return err
}

func (s *Server) listItems(w http.ResponseWriter, req *http.Request) error {
	ctx, rec, err := s.namedConversation(req)
	if err != nil {
		return err
	}
	page, order, err := pageOf(req, usualItemPage)
	if err != nil {
		return err
	}
	items, next, err := s.DB.ConversationItems(ctx, rec.GetId(), order, page)
	if err == nil {
		writeList(w, showEach(items, showItem), next != "")
	}
	return err
}

func (s *Server) getItem(w http.ResponseWriter, req *http.Request) error {
	ctx, rec, err := s.namedConversation(req)
	if err != nil {
		return err
	}
	item, err := s.DB.ConversationItem(ctx, rec.GetId(), req.PathValue("item"))
	if err == nil {
		writeJSON(w, http.StatusOK, showItem(item))
	}
	return err
}

func (s *Server) deleteItem(w http.ResponseWriter, req *http.Request) error {
	ctx, rec, err := s.namedConversation(req)
	if err != nil {
		return err
	}
	err = s.DB.DeleteConversationItem(ctx, rec, req.PathValue("item"))
	if err == nil {
		writeConversation(w, rec)
	}
	return err
}
