package api

import (
	"cmp"
	"context"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/services/router/auth"
)

// ListGrants implements BroodService.
func (s *Server) ListGrants(ctx context.Context, req *broodv1.ListGrantsRequest) (*broodv1.ListGrantsResponse, error) {
	grants, next, err := s.Trees.DB.Grants(ctx, PageOf(req))
	return &broodv1.ListGrantsResponse{Grants: grants, NextPageToken: next}, err
}

// RevokeGrant implements BroodService.
func (s *Server) RevokeGrant(
	ctx context.Context, req *broodv1.RevokeGrantRequest,
) (*broodv1.RevokeGrantResponse, error) {
	grant, err := s.Trees.DB.RevokeGrant(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	err = auth.Audit(ctx, s.Trees.DB, &broodv1.AuditEntry{
		Action:  broodv1.AuditAction_AUDIT_ACTION_GRANT_REVOKED,
		Project: cmp.Or(grant.GetProject(), rights.DefaultProject),
		Subject: grant.GetId(),
	})
	return &broodv1.RevokeGrantResponse{Grant: grant}, err
}
