package store

import (
	"context"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/gen/queries"
	"github.com/brood-agents/brood/internal/store/column"
)

// WorkflowValue returns what one user's workflows of an agent have kept under a key, or nil.
func (s *Store) WorkflowValue(ctx context.Context, owner *storev1.Rights, agentID, key string) ([]byte, error) {
	return optional(s.Queries.WorkflowValue(ctx, column.UUID(owner.GetUserId()), agentID, []byte(key)))
}

// PutWorkflowValue keeps a value for WorkflowValue.
func (s *Store) PutWorkflowValue(ctx context.Context, owner *storev1.Rights, agentID, key string, value []byte) error {
	return s.Queries.PutWorkflowValue(ctx, queries.PutWorkflowValueParams{
		UserID: column.UUID(owner.GetUserId()), AgentID: agentID, Key: []byte(key), Value: value,
	})
}
