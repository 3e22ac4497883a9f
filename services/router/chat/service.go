package chat

import (
	"cmp"
	"context"
	"slices"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/platforms"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/submit"
	"github.com/brood-agents/brood/internal/uid"
	"github.com/brood-agents/brood/internal/validate"
	"github.com/brood-agents/brood/services/router/api"
)

// Service implements ChatService.
type Service struct {
	broodv1.UnimplementedChatServiceServer
	*Chats
}

// ListChannels implements ChatService.
func (s Service) ListChannels(ctx context.Context, _ *broodv1.ListChannelsRequest) (*broodv1.ListChannelsResponse, error) {
	held, err := s.db.ClaimedAccounts(ctx)
	out := &broodv1.ListChannelsResponse{}
	for _, account := range s.config.Current().Accounts {
		view := &broodv1.ChannelAccount{Name: account.Name()}
		if i := slices.IndexFunc(held, func(a *broodv1.ChannelAccount) bool { return a.GetName() == account.Name() }); i >= 0 {
			view = held[i]
			view.Holder, _, _ = strings.Cut(view.GetHolder(), "/")
		}
		switch _, called := platforms.Open(account.Connection).(channel.Webhook); {
		case called:
			view.State = broodv1.ChannelState_CHANNEL_STATE_WEBHOOK
		case view.GetBot() != "":
			view.State = broodv1.ChannelState_CHANNEL_STATE_CONNECTED
		case view.GetError() != "":
			view.State = broodv1.ChannelState_CHANNEL_STATE_FAILING
		default:
			view.State = broodv1.ChannelState_CHANNEL_STATE_CONNECTING
		}
		out.Accounts = append(out.Accounts, view)
	}
	return out, err
}

// ListPairings implements ChatService.
func (s Service) ListPairings(ctx context.Context, req *broodv1.ListPairingsRequest) (*broodv1.ListPairingsResponse, error) {
	pairings, next, err := s.db.Pairings(ctx, store.Page{Size: req.GetPageSize(), Token: req.GetPageToken()})
	return &broodv1.ListPairingsResponse{Pairings: pairings, NextPageToken: next}, err
}

// ApprovePairing implements ChatService.
func (s Service) ApprovePairing(ctx context.Context, req *broodv1.ApprovePairingRequest) (*broodv1.ApprovePairingResponse, error) {
	pairing, err := s.db.ApprovePairing(ctx, req.GetCode())
	return &broodv1.ApprovePairingResponse{Pairing: pairing}, err
}

// RevokePairing implements ChatService.
func (s Service) RevokePairing(ctx context.Context, req *broodv1.RevokePairingRequest) (*broodv1.RevokePairingResponse, error) {
	pairing, err := s.db.RevokePairing(ctx, req.GetCode())
	return &broodv1.RevokePairingResponse{Pairing: pairing}, err
}

// RunCommand implements ChatService.
func (s Service) RunCommand(ctx context.Context, req *broodv1.RunCommandRequest) (*broodv1.RunCommandResponse, error) {
	cfg := s.config.Current()
	agent, sessionKey, err := api.Destination(cfg, req.GetAgentId(), req.GetSessionKey(), nil)
	if err := cmp.Or(validate.Text("text", req.GetText()), validate.Key("idempotencyKey", req.GetIdempotencyKey()), err); err != nil {
		return nil, err
	}
	cmd, args := parse(req.GetText())
	if cmd == nil {
		return &answer{}, nil
	}
	r := &request{
		Chats: s.Chats, cfg: cfg, rank: owner, message: submit.Message{Agent: agent, SessionKey: sessionKey},
		key: "command:" + cmd.name + ":" + sessionKey + ":" + cmp.Or(req.GetIdempotencyKey(), uid.New()),
	}
	out, err := r.obey(ctx, cmd, args)
	if err != nil {
		return nil, err
	}
	out.Known = true
	return out, nil
}
