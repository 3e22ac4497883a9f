package api

import (
	"context"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config/reload"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/vault"
	"github.com/brood-agents/brood/services/router/auth"
)

// Keys implements KeyService.
type Keys struct {
	broodv1.UnimplementedKeyServiceServer
	Config *reload.Source
	DB     *store.Store
	Gate   *auth.Gate
	Vault  *vault.Vault
}

// GetCaller implements KeyService.
func (k *Keys) GetCaller(ctx context.Context, _ *broodv1.GetCallerRequest) (*broodv1.GetCallerResponse, error) {
	return auth.From(ctx).Describe(), nil
}

// CreateKey implements KeyService.
func (k *Keys) CreateKey(ctx context.Context, req *broodv1.CreateKeyRequest) (*broodv1.CreateKeyResponse, error) {
	return k.Gate.CreateKey(ctx, k.Config.Current(), req)
}

// ListKeys implements KeyService.
func (k *Keys) ListKeys(ctx context.Context, req *broodv1.ListKeysRequest) (*broodv1.ListKeysResponse, error) {
	ctx, err := auth.Narrow(ctx, k.DB, req.GetProject(), "")
	if err != nil {
		return nil, err
	}
	keys, next, err := k.DB.Keys(ctx, req.GetAll(), PageOf(req))
	return &broodv1.ListKeysResponse{Keys: keys, NextPageToken: next}, err
}

// RevokeKey implements KeyService.
func (k *Keys) RevokeKey(ctx context.Context, req *broodv1.RevokeKeyRequest) (*broodv1.RevokeKeyResponse, error) {
	key, err := k.Gate.RevokeKey(ctx, req.GetId())
	return &broodv1.RevokeKeyResponse{Key: key}, err
}

// GetWebhookSecret implements KeyService.
func (k *Keys) GetWebhookSecret(
	ctx context.Context, req *broodv1.GetWebhookSecretRequest,
) (*broodv1.GetWebhookSecretResponse, error) {
	project, err := auth.From(ctx).ProjectNamed(req.GetProject())
	if err != nil {
		return nil, err
	}
	secret, err := k.Vault.SigningSecret(ctx, project)
	return &broodv1.GetWebhookSecretResponse{Secret: secret}, err
}

// ListAudit implements KeyService.
func (k *Keys) ListAudit(ctx context.Context, req *broodv1.ListAuditRequest) (*broodv1.ListAuditResponse, error) {
	if req.GetSince() != nil && !req.GetSince().IsValid() {
		return nil, refusal.New(refusal.Invalid, "since is not a valid time")
	}
	entries, next, err := k.DB.Audit(ctx, req, PageOf(req))
	return &broodv1.ListAuditResponse{Entries: entries, NextPageToken: next}, err
}
