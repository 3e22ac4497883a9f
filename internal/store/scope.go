package store

import (
	"context"
	"errors"
)

// A Scope is the part of the database that a caller of the API can see. Its zero value is all of it.
//
// It travels in the context, so a handler cannot forget to pass it. To a lookup by id, what lies outside
// does not exist. A list leaves it out, and a list whose query takes no scope into account fails.
type Scope struct {
	Project string
	UserID  string   // if set, only this user's rows
	Agents  []string // if set, only these agents' rows, and the trees whose roots are theirs
	KeyID   string   // if set, of the keys only this one and those that it made
}

var errUnscopedList = errors.New("this list cannot be limited to a project, so it is only for an admin")

type scopeKey struct{}

// WithScope returns a context under which the store shows only what lies in a scope.
func WithScope(ctx context.Context, scope Scope) context.Context {
	return context.WithValue(ctx, scopeKey{}, scope)
}

func scopeOf(ctx context.Context) Scope {
	scope, _ := ctx.Value(scopeKey{}).(Scope)
	return scope
}

func isScoped(ctx context.Context) bool { return scopeOf(ctx).Project != "" }

// A scopedTable has the columns project and user_id.
type scopedTable struct {
	name string
	// ofAgents is the condition that a row belongs to one of the agents in the array ?.
	ofAgents string
}

const (
	byAgentColumn = "agent_id = ANY (?)"
	byAgentOfTree = `EXISTS (SELECT FROM runs own JOIN runs root ON root.id = own.root_id
		WHERE own.id = run_id AND ARRAY[own.agent_id, root.agent_id] && ?)`
)

var (
	runsTable = scopedTable{
		"runs", "ARRAY[agent_id, (SELECT root.agent_id FROM runs root WHERE root.id = runs.root_id)] && ?",
	}
	sessionsTable   = scopedTable{"sessions", byAgentColumn}
	usageTable      = scopedTable{"usage", byAgentColumn}
	jobsTable       = scopedTable{"jobs", byAgentColumn}
	grantsTable     = scopedTable{"grants", byAgentColumn}
	waitsTable      = scopedTable{"waits", byAgentOfTree}
	deliveriesTable = scopedTable{"deliveries", byAgentOfTree}

	responsesTable     = scopedTable{"responses", byAgentColumn}
	conversationsTable = scopedTable{"conversations", byAgentColumn}
	uploadsTable       = scopedTable{"uploads", byAgentColumn}
)

// inScope keeps the rows of a table that the context's scope shows.
func (w *where) inScope(ctx context.Context, table scopedTable) {
	scope := scopeOf(ctx)
	w.scoped = true
	w.ownedBy(scope.Project, scope.UserID)
	if len(scope.Agents) > 0 {
		w.and(table.ofAgents, scope.Agents)
	}
}

// belongsToVisible returns the condition that a column holds the id of a row that the context's scope shows.
func (w *where) belongsToVisible(ctx context.Context, idColumn string, table scopedTable) string {
	inner := where{args: w.args}
	inner.and(table.name + ".id = " + idColumn)
	inner.inScope(ctx, table)
	w.args = inner.args
	w.scoped = true
	return "EXISTS (SELECT FROM " + table.name + inner.String() + ")"
}

// partOfVisibleRow is inScope for the parts of something that was itself looked up under the scope.
func (w *where) partOfVisibleRow() { w.scoped = true }

// requireVisible returns notFound unless the context's scope shows the row with this id.
// Without a scope it reads nothing.
func (s *Store) requireVisible(ctx context.Context, table scopedTable, id any, notFound error) error {
	if !isScoped(ctx) {
		return nil
	}
	var w where
	w.and("id = ?", id)
	w.inScope(ctx, table)
	var visible bool
	err := s.QueryRow(ctx, "SELECT EXISTS (SELECT FROM "+table.name+w.String()+")", w.args...).Scan(&visible)
	if err == nil && !visible {
		return notFound
	}
	return err
}
