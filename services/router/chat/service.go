package chat

import (
	"cmp"
	"context"
	"strings"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/access"
	"github.com/brood-agents/brood/internal/channel"
	"github.com/brood-agents/brood/internal/channel/platforms"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/rights"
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
func (s Service) ListChannels(
	ctx context.Context, _ *broodv1.ListChannelsRequest,
) (*broodv1.ListChannelsResponse, error) {
	claimed, err := s.db.ClaimedAccounts(ctx)
	reports := map[string]*broodv1.ChannelAccount{}
	for _, report := range claimed {
		reports[report.GetName()] = report
	}
	out := &broodv1.ListChannelsResponse{}
	for _, account := range s.config.Current().Accounts {
		view := cmp.Or(reports[account.Name()], &broodv1.ChannelAccount{Name: account.Name()})
		view.Holder, _, _ = strings.Cut(view.GetHolder(), "/") // without the random end of the router's name
		view.State = stateOf(account, view)
		out.Accounts = append(out.Accounts, view)
	}
	return out, err
}

func stateOf(account *config.Account, report *broodv1.ChannelAccount) broodv1.ChannelState {
	_, isWebhook := platforms.Open(account.Connection).(channel.Webhook)
	switch {
	case isWebhook:
		return broodv1.ChannelState_CHANNEL_STATE_WEBHOOK
	case report.GetBot() != "":
		return broodv1.ChannelState_CHANNEL_STATE_CONNECTED
	case report.GetError() != "":
		return broodv1.ChannelState_CHANNEL_STATE_FAILING
	default:
		return broodv1.ChannelState_CHANNEL_STATE_CONNECTING
	}
}

// ListPairings implements ChatService.
func (s Service) ListPairings(
	ctx context.Context, req *broodv1.ListPairingsRequest,
) (*broodv1.ListPairingsResponse, error) {
	pairings, next, err := s.db.Pairings(ctx, api.PageOf(req))
	return &broodv1.ListPairingsResponse{Pairings: pairings, NextPageToken: next}, err
}

// ApprovePairing implements ChatService.
func (s Service) ApprovePairing(
	ctx context.Context, req *broodv1.ApprovePairingRequest,
) (*broodv1.ApprovePairingResponse, error) {
	pairing, err := s.db.ApprovePairing(ctx, req.GetCode(), req.GetOwner())
	if err != nil {
		return nil, err
	}
	err = s.audit(ctx, broodv1.AuditAction_AUDIT_ACTION_PAIRING_APPROVED, pairedSender(pairing))
	return &broodv1.ApprovePairingResponse{Pairing: pairing}, err
}

// RevokePairing implements ChatService.
func (s Service) RevokePairing(
	ctx context.Context, req *broodv1.RevokePairingRequest,
) (*broodv1.RevokePairingResponse, error) {
	pairing, err := s.db.RevokePairing(ctx, req.GetCode())
	if err != nil {
		return nil, err
	}
	err = s.audit(ctx, broodv1.AuditAction_AUDIT_ACTION_PAIRING_REVOKED, pairedSender(pairing))
	return &broodv1.RevokePairingResponse{Pairing: pairing}, err
}

func pairedSender(pairing *broodv1.Pairing) string {
	return pairing.GetAccount() + ":" + pairing.GetSenderId()
}

// RunCommand implements ChatService.
func (s Service) RunCommand(ctx context.Context, req *broodv1.RunCommandRequest) (*broodv1.RunCommandResponse, error) {
	err := validate.Text("text", req.GetText())
	if err != nil {
		return nil, err
	}
	err = validate.Key("idempotencyKey", req.GetIdempotencyKey())
	if err != nil {
		return nil, err
	}
	cfg := s.config.Current()
	agent, sessionKey, err := api.Destination(cfg, req.GetAgentId(), req.GetSessionKey(), nil)
	if err != nil {
		return nil, err
	}
	cmd, args := parseCommand(req.GetText())
	if cmd == nil {
		return &answer{}, nil
	}
	r := &request{
		Chats:   s.Chats,
		cfg:     cfg,
		key:     "command:" + cmd.name + ":" + sessionKey + ":" + cmp.Or(req.GetIdempotencyKey(), uid.New()),
		rank:    access.Owner,
		message: submit.Message{Rights: rights.Operator(), Agent: agent, SessionKey: sessionKey},
	}
	out, err := r.runCommand(ctx, cmd, args)
	if err != nil {
		return nil, err
	}
	out.Known = true
	return out, nil
}
