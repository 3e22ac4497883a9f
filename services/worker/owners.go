package worker

import (
	"context"
	"slices"
	"strings"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/route"
	"github.com/brood-agents/brood/services/worker/tools"
)

// tellOwners has each owner hear of the approvals that a step asks for, since only an owner can answer in a chat.
// The scheduler tells of a wait once, however many steps list it.
func (t *turn) tellOwners(env *tools.Env, request *busv1.WaitFor) {
	isNewApproval := func(wait *storev1.Wait) bool {
		isSame := func(old *storev1.Wait) bool { return old.GetId() == wait.GetId() }
		return wait.GetApproval() != nil && !slices.ContainsFunc(env.Record.GetWaits(), isSame)
	}
	if len(env.Config.Accounts) == 0 || !slices.ContainsFunc(request.GetWaits(), isNewApproval) {
		return
	}
	chats, err := ownersToTell(t.lease.Context(), env)
	if err != nil {
		t.Log().Warn("not every owner may hear of a request for approval", "error", err)
	}
	for _, chat := range chats {
		request.AlsoTell = append(request.AlsoTell, &storev1.Address{Kind: &storev1.Address_Chat{Chat: chat}})
	}
}

// ownersToTell returns a direct chat with each owner, but for the one whose direct chat the run's tree replies to.
// With an error it returns those that it has found.
func ownersToTell(ctx context.Context, env *tools.Env) ([]*storev1.ChatAddress, error) {
	chats := env.Config.OwnerChats()
	paired, err := env.DB.Queries.PairedOwners(ctx)
	for _, owner := range paired {
		platform, accountID, _ := strings.Cut(owner.Account, ":")
		if account := env.Config.Account(platform, accountID); account != nil {
			chats = append(chats, account.DirectChat(owner.Sender))
		}
	}
	root := env.Record
	if err == nil && root.GetRun().GetId() != root.GetRun().GetRootRunId() {
		root, err = env.DB.Run(ctx, root.GetRun().GetRootRunId())
	}
	told := map[string]bool{personAnswered(root.GetSpec()): true}
	return slices.DeleteFunc(chats, func(chat *storev1.ChatAddress) bool {
		person := personIn(chat)
		wasTold := told[person]
		told[person] = true
		return wasTold
	}), err
}

// personIn names the person of a direct chat, on whichever account.
func personIn(chat *storev1.ChatAddress) string {
	return chat.GetChannel() + ":" + strings.TrimPrefix(chat.GetPeerId(), config.UserPrefix)
}

// personAnswered is personIn for a tree's reply address. Some platforms give a direct
// chat an id of its own, and then only the origin of the message says who is in it.
func personAnswered(root *storev1.Spec) string {
	chat := root.GetReplyTo().GetChat()
	origin := root.GetRights().GetOrigin()
	fromDirectChat := root.GetScheduled() == nil && origin.GetPeer().GetKind() == string(config.PeerDirect)
	if fromDirectChat && chat.GetChannel() == origin.GetChannel() {
		return chat.GetChannel() + ":" + route.SenderOf(origin.GetPeer().GetId())
	}
	return personIn(chat)
}
