package job

import (
	"cmp"
	"context"
	"strings"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/chatuser"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/route"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/validate"
)

// The targets that are not a platform.
const (
	Owner = "owner"
	Last  = "last"
)

func channelOf(target *broodv1.ChatTarget) string {
	return cmp.Or(strings.ToLower(strings.TrimSpace(target.GetChannel())), Owner)
}

// CheckChat refuses a target that can name no chat, whatever the config.
func CheckChat(target *broodv1.ChatTarget) error {
	switch channel := channelOf(target); config.Platform(channel) {
	case Owner, Last:
		if target.GetTo() != "" {
			return refusal.New(refusal.Invalid, "a chat's id needs its channel, such as telegram")
		}
	case config.Telegram, config.Discord, config.Slack, config.WhatsApp, config.Feishu:
	default:
		const format = "the channel %.64q is not owner, last, telegram, discord, slack, whatsapp or feishu"
		return refusal.New(refusal.Invalid, format, channel)
	}
	if err := validate.Key("to", target.GetTo()); err != nil {
		return err
	}
	if err := validate.Key("accountId", target.GetAccountId()); err != nil {
		return err
	}
	return validate.Key("threadId", target.GetThreadId())
}

// A Sender is the session whose result is sent.
type Sender struct {
	Rights  *storev1.Rights
	AgentID string
	Session string // a full key or a short name
}

// SenderOf returns the sender of a job's results.
func SenderOf(rec *storev1.JobRecord) Sender {
	return Sender{rec.GetRights(), rec.GetJob().GetAgentId(), rec.GetJob().GetSessionKey()}
}

// Chat finds the conversation that a target names. It returns nil if there is none, and never guesses one.
func Chat(
	ctx context.Context, cfg *config.Config, db *store.Store, target *broodv1.ChatTarget, from Sender,
) (*storev1.ChatAddress, error) {
	channel, owner := channelOf(target), cfg.OwnerChat()
	switch {
	case target == nil:
		return nil, nil
	case channel == Last:
		key, _, _ := route.SessionKey(from.AgentID, from.Session) // a bad one has no chat
		last, err := db.LastChat(ctx, record.SessionNamed(from.Rights, key))
		if err != nil {
			return nil, err
		}
		return ifStillOf(ctx, cfg, db, from.Rights, last)
	case target.GetTo() == "" && (channel == Owner || channel == owner.GetChannel()):
		return owner, nil
	}
	account := cfg.FirstAccount(channel)
	if id := target.GetAccountId(); id != "" {
		account = cfg.Account(channel, config.NormalizeAccount(id))
	}
	if account == nil || target.GetTo() == "" {
		return nil, nil
	}
	chat := account.Target(target.GetTo())
	chat.ThreadId = cmp.Or(target.GetThreadId(), chat.GetThreadId())
	return chat, nil
}

// AlertChat is Chat for an agent's heartbeat, for which "last" is any chat of the operator's.
func AlertChat(
	ctx context.Context, cfg *config.Config, db *store.Store, agentID string, settings config.Heartbeat,
) (*storev1.ChatAddress, error) {
	operator := rights.Operator()
	chat, err := Chat(ctx, cfg, db, settings.Target, Sender{operator, agentID, settings.Session})
	if err != nil || chat != nil || channelOf(settings.Target) != Last {
		return chat, err
	}
	last, err := db.LastChatOfUser(ctx, rights.OperatorID, agentID)
	if err != nil {
		return nil, err
	}
	return ifStillOf(ctx, cfg, db, operator, last)
}

// ifStillOf returns a chat that was a user's when it wrote, or nil if it names a person who is now another user.
func ifStillOf(
	ctx context.Context, cfg *config.Config, db *store.Store, user *storev1.Rights, chat *storev1.ChatAddress,
) (*storev1.ChatAddress, error) {
	person := config.PersonOf(chat)
	if person == "" {
		return chat, nil
	}
	peer := &broodv1.Peer{Kind: string(config.PeerDirect), Id: person}
	origin := &broodv1.Origin{Channel: chat.GetChannel(), AccountId: chat.GetAccountId(), Peer: peer}
	today, err := chatuser.Of(ctx, cfg, db, origin)
	if err != nil || today != rights.UserOf(user) {
		return nil, err
	}
	return chat, nil
}

// ReplyTo is Chat for a run's result. A target that names a platform must be within reach.
func ReplyTo(
	ctx context.Context, cfg *config.Config, db *store.Store, target *broodv1.ChatTarget, from Sender,
) (*storev1.Address, error) {
	chat, err := Chat(ctx, cfg, db, target, from)
	switch channel := channelOf(target); {
	case err != nil:
		return nil, err
	case chat != nil:
		return &storev1.Address{Kind: &storev1.Address_Chat{Chat: chat}}, nil
	case channel == Owner || channel == Last:
		return nil, nil
	default:
		const format = "there is no chat for the result: set up the account under channels.%s, and give the chat's id"
		return nil, refusal.New(refusal.Invalid, format, channel)
	}
}
