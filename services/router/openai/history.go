package openai

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
)

// maxHistoryBytes bounds what a request can have brood gather from its store.
const maxHistoryBytes = 32 << 20

// An allowance counts what is gathered for one request.
type allowance struct{ items, bytes int }

func (a *allowance) take(items ...*storev1.Item) error {
	a.items += len(items)
	a.bytes += store.SizeOfItems(items)
	if a.items > maxItems || a.bytes > maxHistoryBytes {
		return refusal.New(refusal.TooLarge, "a history can have %d items, and 32 MiB with its files", maxItems)
	}
	return nil
}

// resolveReferences puts the items that references stand for in their place.
func (s *Server) resolveReferences(ctx context.Context, userID string, items []*storev1.Item) ([]*storev1.Item, error) {
	var resolved []*storev1.Item
	var gathered allowance
	var owner *storev1.Response // of the last reference, which is often that of the next
	for _, item := range items {
		if item.GetType() != referenceItem {
			resolved = append(resolved, item)
			continue
		}
		id := item.GetId()
		var err error
		if ownerOfItem(id) != owner.GetId() {
			owner, err = s.DB.Response(ctx, ownerOfItem(id))
		}
		if err != nil {
			return nil, err
		}
		found, err := s.referredTo(ctx, userID, id, owner)
		if err != nil {
			return nil, err
		}
		err = gathered.take(found...)
		if err != nil {
			return nil, err
		}
		resolved = append(resolved, found...)
	}
	return resolved, nil
}

// referredTo returns at most one item. A stream may have shown one that its response then left out, which is none.
func (s *Server) referredTo(ctx context.Context, userID, id string, owner *storev1.Response) ([]*storev1.Item, error) {
	if owner.GetUserId() == userID && isRetrievable(owner) {
		isOther := func(item *storev1.Item) bool { return item.GetId() != id }
		return slices.DeleteFunc(slices.Concat(owner.GetOutput(), owner.GetInput()), isOther), nil
	}
	item, err := s.DB.ItemOfAnyConversation(ctx, userID, id)
	if err == nil && item == nil {
		return nil, notFound("item", id)
	}
	return []*storev1.Item{item}, err
}

// itemsForSession returns what the session of a new tree has not been given yet, with the content of its uploads.
func (x *exchange) itemsForSession(ctx context.Context) ([]*storev1.Item, error) {
	exists, err := x.sessionExists(ctx)
	if err != nil {
		return nil, err
	}
	var guidance, history []*storev1.Item
	own := x.in.Items
	if text := x.in.Options.GetInstructions(); text != "" && (!exists || x.rec.GetInNamedSession()) {
		guidance = append(guidance, textMessage(systemRole, text))
	}
	if x.in.SchemaAbout != "" {
		guidance = append(guidance, textMessage(systemRole, "About the format of your reply: "+x.in.SchemaAbout))
	}
	switch {
	case !exists:
		history, err = x.history(ctx)
	case x.rec.GetInNamedSession():
		own = afterLastReply(own)
	}
	if err != nil {
		return nil, err
	}
	if !exists && !x.in.Options.GetIsCompletion() {
		err = requireCalls(history, own)
		if err != nil {
			return nil, err
		}
	}
	items := slices.Concat(guidance, history, own)
	return items, x.loadUploads(ctx, items, len(items)-len(own))
}

// afterLastReply leaves out the caller's copy of what a session has, but keeps its system messages.
func afterLastReply(items []*storev1.Item) (kept []*storev1.Item) {
	isReply := func(item *storev1.Item) bool { return item.GetRole() == assistantRole || item.GetType() == callItem }
	last := -1
	for i, item := range items {
		if isReply(item) {
			last = i
		}
	}
	for i, item := range items {
		if i > last || isGuidance(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// requireCalls refuses a result that belongs to no call, as when it is sent for the wrong user.
func requireCalls(history, own []*storev1.Item) error {
	made := map[string]bool{}
	for _, id := range store.CallIDs(slices.Concat(history, own)) {
		made[id] = true
	}
	for _, item := range own {
		if item.GetType() == resultItem && !made[item.GetCallId()] {
			return invalid("no function call of this user has the call_id %.64q", item.GetCallId())
		}
	}
	return nil
}

// history returns the items of the request's conversation, or of the responses before it.
func (x *exchange) history(ctx context.Context) ([]*storev1.Item, error) {
	if x.conversation != nil {
		return x.conversationHistory(ctx)
	}
	var gathered allowance
	var turns [][]*storev1.Item
	for id := x.in.Options.GetPreviousResponseId(); id != ""; {
		rec, err := x.DB.Response(ctx, id)
		if err != nil {
			return nil, err
		}
		if rec.GetUserId() != x.held.GetUserId() { // it has expired, and so has all before it
			break
		}
		turn := slices.Concat(rec.GetInput(), rec.GetOutput())
		err = gathered.take(turn...)
		if err != nil {
			return nil, err
		}
		turns = append(turns, turn)
		id = rec.GetOptions().GetPreviousResponseId()
	}
	slices.Reverse(turns)
	return slices.Concat(turns...), nil
}

func (x *exchange) conversationHistory(ctx context.Context) (all []*storev1.Item, _ error) {
	var gathered allowance
	page := store.Page{Size: maxPage}
	for {
		items, next, err := x.DB.ConversationItems(ctx, x.conversation.GetId(), store.OldestFirst, page)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		err = gathered.take(items...)
		if err != nil || next == "" {
			return all, err
		}
		page.Token = next
	}
}

// loadUploads replaces each item that names an upload by a copy that has the content. The first
// items are history, in which an upload that has been deleted since is no error.
func (x *exchange) loadUploads(ctx context.Context, items []*storev1.Item, historyLength int) error {
	var gathered allowance
	namesUpload := func(part *storev1.ItemPart) bool { return fileOf(part).GetUploadId() != "" }
	for i, item := range items {
		if !slices.ContainsFunc(item.GetParts(), namesUpload) {
			continue
		}
		items[i] = proto.CloneOf(item)
		for _, part := range items[i].GetParts() {
			if !namesUpload(part) {
				continue
			}
			err := x.loadUpload(ctx, fileOf(part))
			if refusal.Reason(err) == refusal.NotFound && i < historyLength {
				part.Kind = textPart("[A file was here, and has been deleted.]").GetKind()
				continue
			}
			if err != nil {
				return err
			}
			err = gathered.take(&storev1.Item{Parts: []*storev1.ItemPart{part}})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func fileOf(part *storev1.ItemPart) *storev1.ItemFile { return cmp.Or(part.GetImage(), part.GetFile()) }

func (x *exchange) loadUpload(ctx context.Context, file *storev1.ItemFile) error {
	upload, err := x.DB.Upload(ctx, file.GetUploadId())
	if err != nil {
		return err
	}
	if !upload.GetShared() && upload.GetUserId() != x.held.GetUserId() {
		return notFound("file", fileID.show(file.GetUploadId()))
	}
	file.Name = cmp.Or(file.GetName(), upload.GetName())
	file.Data, err = x.DB.UploadData(ctx, upload)
	return err
}
