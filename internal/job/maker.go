package job

import (
	"context"

	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/access"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/chatuser"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store"
)

// WhyBarred says why a job's maker is no longer let in, or returns "" if they still are.
func WhyBarred(ctx context.Context, cfg *config.Config, db *store.Store, rec *storev1.JobRecord) (string, error) {
	held := rec.GetRights()
	if held.GetUserKind() == rights.KindHook && !cfg.Hooks.Enabled {
		return "a hook made it, and hooks are off", nil
	}
	if len(held.GetKeyIds()) > 0 {
		live, err := db.KeysAreLive(ctx, held.GetKeyIds())
		if err != nil {
			return "", err
		}
		if !live {
			return "the API key that it was made with has expired or been revoked", nil
		}
	}
	// An origin that a caller of the API gave was never judged by an account's rules.
	cameFromChat := held.GetOrigin() != nil && (rec.GetFromChat() || rec.GetChat() != nil)
	if !cameFromChat {
		return "", nil
	}
	return whyChatIsBarred(ctx, cfg, db, held)
}

func whyChatIsBarred(ctx context.Context, cfg *config.Config, db *store.Store, held *storev1.Rights) (string, error) {
	origin := held.GetOrigin()
	account := cfg.Account(origin.GetChannel(), config.NormalizeAccount(origin.GetAccountId()))
	if account == nil {
		return "the chat account that it was made through is not set up", nil
	}
	heard, err := isHeard(ctx, cfg, db, account, origin)
	if err != nil {
		return "", err
	}
	if !heard {
		return "the chat that it was made in is no longer let in", nil
	}
	if !rights.IsOperator(held) {
		return "", nil
	}
	today, err := chatuser.Of(ctx, cfg, db, origin)
	if err != nil || today == rights.OperatorUser {
		return "", err
	}
	return "it has the operator's rights, and the chat that it was made in no longer does", nil
}

func isHeard(
	ctx context.Context, cfg *config.Config, db *store.Store, account *config.Account, origin *broodv1.Origin,
) (bool, error) {
	sender := access.SenderOf(origin)
	if sender == "" {
		return access.ListensIn(account, origin), nil
	}
	paired, err := db.Paired(ctx, account.Name(), sender)
	if err != nil {
		return false, err
	}
	rank, _ := access.RankOf(cfg, account, &channel.Message{Origin: origin, SenderID: sender}, paired)
	return rank >= access.Guest, nil
}
