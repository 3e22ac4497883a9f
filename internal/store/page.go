package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store/column"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
	// MaxPageBytes keeps an answer under gRPC's default limit of 4 MiB.
	MaxPageBytes = 3 << 20
)

// Page asks for part of a list. Its zero value is the first page, of the default size.
type Page struct {
	Size  int32
	Token string
}

func (p Page) size() int {
	if p.Size <= 0 {
		return defaultPageSize
	}
	return min(int(p.Size), maxPageSize)
}

// OfSorted pages a list that is held in memory. A token is the first name that the page before lacked.
func (p Page) OfSorted(all []string) (names []string, next string) {
	first, _ := slices.BinarySearch(all, p.Token)
	names = all[first:]
	if len(names) > p.size() {
		return names[:p.size()], names[p.size()]
	}
	return names, ""
}

// place reads a token that is a number. It is 0 for the first page.
func (p Page) place() (int32, error) {
	place, err := strconv.ParseUint(cmp.Or(p.Token, "0"), 10, 31)
	if err != nil {
		return 0, p.badToken()
	}
	return int32(place), nil
}

func (p Page) badToken() error {
	return refusal.New(refusal.Invalid, "page_token %q is not one that this list gave", p.Token)
}

// where collects a query's conditions and arguments.
type where struct {
	terms []string
	args  []any
	// scoped says that the caller's Scope has been taken into account.
	scoped bool
}

// arg adds an argument and returns its placeholder.
func (w *where) arg(value any) string {
	w.args = append(w.args, value)
	return fmt.Sprintf("$%d", len(w.args))
}

// and adds a condition in which each ? stands for the next value.
func (w *where) and(term string, values ...any) {
	for _, value := range values {
		term = strings.Replace(term, "?", w.arg(value), 1)
	}
	w.terms = append(w.terms, term)
}

// searchable makes a caller's text fit for a query. Text cannot hold a NUL or
// broken UTF-8, and no stored key has the control character that takes their place.
func searchable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\x01"), "\x01")
}

// equal adds name = value, unless value is empty.
func (w *where) equal(name, value string) {
	if value != "" {
		w.and(name+" = ?", searchable(value))
	}
}

// ownedBy keeps the rows of a project and of a user, as far as these are not empty.
func (w *where) ownedBy(project, userID string) {
	w.equal("project", project)
	if userID != "" {
		w.and("user_id = ?", column.UUID(userID))
	}
}

// belowUUID goes on from the page's token, in a list sorted downwards by a column of UUIDs.
func (w *where) belowUUID(name string, page Page) error {
	token := column.UUID(page.Token)
	if !token.Valid && page.Token != "" {
		return page.badToken()
	}
	if token.Valid {
		w.and(name+" < ?", token)
	}
	return nil
}

// afterName goes on from a nameToken, in a list sorted upwards by a column of names.
func (w *where) afterName(name string, page Page) error {
	_, after, ok := parseTimeToken(page.Token)
	if !ok && page.Token != "" {
		return page.badToken()
	}
	w.and(name+" > ?", after)
	return nil
}

func nameToken(name string) string { return timeToken(time.UnixMicro(0), name) }

func timeToken(at time.Time, id string) string { return fmt.Sprintf("%d.%s", at.UnixMicro(), id) }

func parseTimeToken(token string) (at time.Time, id string, ok bool) {
	digits, id, _ := strings.Cut(token, ".")
	micros, err := strconv.ParseUint(digits, 10, 56)
	return time.UnixMicro(int64(micros)), id, err == nil && !strings.Contains(id, "\x00")
}

func (w *where) String() string {
	if len(w.terms) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(w.terms, " AND ")
}

// readPage runs a query to which it adds the limit, and stops early at
// MaxPageBytes. If there is more, token names the last item.
func readPage[T proto.Message](
	ctx context.Context, s *Store, page Page, scan pgx.RowToFunc[T], token func(T) string, sql string, w *where,
) (items []T, next string, err error) {
	if isScoped(ctx) && !w.scoped {
		return nil, "", errUnscopedList
	}
	sql += " LIMIT " + w.arg(page.size()+1)
	rows, _ := s.Query(ctx, sql, w.args...)
	defer rows.Close()
	size := 0
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, "", err
		}
		size += proto.Size(item)
		if len(items) == page.size() || size > MaxPageBytes && len(items) > 0 {
			return items, token(items[len(items)-1]), nil
		}
		items = append(items, item)
	}
	return items, "", rows.Err()
}
