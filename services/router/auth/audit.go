package auth

import (
	"context"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/store"
)

const (
	tokenActor = "token"
	linkActor  = "link"

	auditTimeout = 10 * time.Second
)

type chatSenderKey struct{}

// WithChatSender returns a context in which the audit log names the sender of a command in a chat as the actor.
func WithChatSender(ctx context.Context, channel, senderID string) context.Context {
	return context.WithValue(ctx, chatSenderKey{}, "chat:"+channel+":"+senderID)
}

func actorOf(ctx context.Context) string {
	caller := From(ctx)
	if caller != nil {
		return caller.actor
	}
	actor, _ := ctx.Value(chatSenderKey{}).(string)
	return actor
}

// Audit records what the context's caller has just done, even if that caller has left meanwhile.
// The entry gives the action, the project, the subject and any detail: ids, and never text or a user's name.
func Audit(ctx context.Context, db *store.Store, entry *broodv1.AuditEntry) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), auditTimeout)
	defer cancel()
	entry.Actor = actorOf(ctx)
	return db.AddAuditEntry(ctx, entry)
}
