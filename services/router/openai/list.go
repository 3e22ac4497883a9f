package openai

import (
	"net/http"
	"strconv"

	"github.com/brood-agents/brood/internal/store"
)

const (
	usualItemPage = 20
	maxPage       = 1000
)

// pageOf reads the parameters of a list.
func pageOf(req *http.Request, usualSize int32) (store.Page, store.Order, error) {
	query := req.URL.Query()
	page := store.Page{Size: usualSize, Token: query.Get("after")}
	if query.Has("limit") {
		size, err := strconv.ParseInt(query.Get("limit"), 10, 32)
		if err != nil || size < 1 {
			return page, store.NewestFirst, invalid("limit must be a whole number above 0")
		}
		page.Size = int32(min(size, maxPage))
	}
	switch query.Get("order") {
	case "", "desc":
		return page, store.NewestFirst, nil
	case "asc":
		return page, store.OldestFirst, nil
	default:
		return page, store.NewestFirst, invalid("order must be asc or desc")
	}
}

type listed interface{ listID() string }

func (i shownItem) listID() string { return i.ID }
func (f shownFile) listID() string { return f.ID }

func writeList[T listed](w http.ResponseWriter, entries []T, hasMore bool) {
	list := struct {
		Object  string  `json:"object"`
		Data    []T     `json:"data"`
		FirstID *string `json:"first_id"`
		LastID  *string `json:"last_id"`
		HasMore bool    `json:"has_more"`
	}{Object: "list", Data: entries, HasMore: hasMore}
	if len(entries) > 0 {
		list.FirstID = new(entries[0].listID())
		list.LastID = new(entries[len(entries)-1].listID())
	}
	writeJSON(w, http.StatusOK, list)
}
