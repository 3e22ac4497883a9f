package store

import (
	"context"

	"github.com/brood-agents/brood/gen/queries"
)

// WithVaultKeys calls change with the vault's stored keys, in a transaction that no other such call overlaps.
func (s *Store) WithVaultKeys(ctx context.Context, change func(*queries.Queries, []queries.VaultKey) error) error {
	return s.inTransaction(ctx, func(q *queries.Queries) error {
		err := q.Lock(ctx, "vault keys")
		if err != nil {
			return err
		}
		stored, err := q.VaultKeys(ctx)
		if err != nil {
			return err
		}
		return change(q, stored)
	})
}
