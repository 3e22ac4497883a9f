package migrate

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/vault"
)

// sealSecrets makes the vault's first key, and encrypts with it the webhooks' secrets that were stored as they came.
// Any service may be the one that migrates, so the key is left for the first router or announcer to wrap.
func sealSecrets(ctx context.Context, pool *pgxpool.Pool) error {
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		key := vault.NewKey()
		const addFirstKey = "INSERT INTO vault_keys (id, opener, wrapped) " +
			"SELECT $1, $2, $3 WHERE NOT EXISTS (SELECT FROM vault_keys)"
		added, err := tx.Exec(ctx, addFirstKey, key.ID, vault.Unwrapped, key.Material)
		if err != nil || added.RowsAffected() == 0 { // the step was done, and its process died before goose noted that
			return err
		}
		for _, table := range tablesWithWebhooks {
			err := table.seal(ctx, tx, key)
			if err != nil {
				return fmt.Errorf("encrypting the secrets in %s: %w", table.name, err)
			}
		}
		return nil
	})
}

// A tableWithWebhooks has the columns id and record.
type tableWithWebhooks struct {
	name, idType string
	// read decodes a record, and points to its webhook if it has one.
	read func(data []byte) (proto.Message, *broodv1.Webhook, error)
}

var tablesWithWebhooks = []tableWithWebhooks{
	{"runs", "uuid", func(data []byte) (proto.Message, *broodv1.Webhook, error) {
		rec := &storev1.RunRecord{}
		err := proto.Unmarshal(data, rec)
		return rec, rec.GetSpec().GetReplyTo().GetWebhook(), err
	}},
	{"deliveries", "text", func(data []byte) (proto.Message, *broodv1.Webhook, error) {
		rec := &storev1.DeliveryRecord{}
		err := proto.Unmarshal(data, rec)
		return rec, rec.GetAddress().GetWebhook(), err
	}},
	{"jobs", "text", func(data []byte) (proto.Message, *broodv1.Webhook, error) {
		rec := &storev1.JobRecord{}
		err := proto.Unmarshal(data, rec)
		return rec, rec.GetJob().GetWebhook(), err
	}},
}

func (t tableWithWebhooks) seal(ctx context.Context, tx pgx.Tx, key vault.Key) error {
	// Only a record that holds a URL can have a webhook.
	withURLs := "SELECT id::text, record FROM " + t.name + " WHERE position('://'::bytea IN record) > 0"
	_, err := tx.Exec(ctx, "DECLARE unsealed NO SCROLL CURSOR FOR "+withURLs)
	if err != nil {
		return err
	}
	for {
		read, err := t.sealSome(ctx, tx, key)
		if err != nil {
			return err
		}
		if read < messagesAtOnce {
			_, err = tx.Exec(ctx, "CLOSE unsealed")
			return err
		}
	}
}

func (t tableWithWebhooks) sealSome(ctx context.Context, tx pgx.Tx, key vault.Key) (read int, _ error) {
	var id string
	var data []byte
	var updates pgx.Batch
	rows, _ := tx.Query(ctx, fmt.Sprintf("FETCH %d FROM unsealed", messagesAtOnce), pgx.QueryExecModeDescribeExec)
	_, err := pgx.ForEachRow(rows, []any{&id, &data}, func() error {
		read++
		rec, hook, err := t.read(data)
		if err != nil {
			return damaged(id, err)
		}
		if hook.GetSecret() == "" {
			return nil
		}
		hook.Secret = key.Seal(hook.GetSecret())
		sealed, err := proto.Marshal(rec)
		updates.Queue("UPDATE "+t.name+" SET record = $2 WHERE id = $1::text::"+t.idType, id, sealed)
		return err
	})
	if err != nil {
		return 0, err
	}
	return read, tx.SendBatch(ctx, &updates).Close()
}
