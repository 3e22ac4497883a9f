package api

import (
	"cmp"
	"context"

	busv1 "github.com/brood-agents/brood/gen/brood/bus/v1"
	storev1 "github.com/brood-agents/brood/gen/brood/store/v1"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/erasure"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/store/column"
	"github.com/brood-agents/brood/services/router/auth"
	"github.com/brood-agents/brood/services/router/trees"
)

// Users implements UserService.
type Users struct {
	broodv1.UnimplementedUserServiceServer
	Trees *trees.Trees
}

// ListUsers implements UserService.
func (u *Users) ListUsers(ctx context.Context, req *broodv1.ListUsersRequest) (*broodv1.ListUsersResponse, error) {
	users, next, err := u.Trees.DB.Users(ctx, req.GetProject(), PageOf(req))
	return &broodv1.ListUsersResponse{Users: users, NextPageToken: next}, err
}

// EraseUser implements UserService. Once the scheduler has retired the id, the erasure
// is finished whatever happens here: by the scheduler's chores and by the workers' own.
func (u *Users) EraseUser(ctx context.Context, req *broodv1.EraseUserRequest) (*broodv1.EraseUserResponse, error) {
	project := cmp.Or(req.GetProject(), auth.From(ctx).Project)
	user, err := u.retire(ctx, project, req.GetId())
	if err != nil {
		return nil, err
	}
	err = u.Trees.DB.ClearErased(ctx, user.GetUserId())
	if err != nil {
		return nil, err
	}
	err = erasure.AskWorkers(ctx, u.Trees.Bus, user.GetUserId())
	if err != nil {
		return nil, refusal.New(refusal.Unavailable, "the user is gone from the database, but perhaps not their "+
			"files yet: %v. Workers go on trying; repeat this call to make sure", err)
	}
	return &broodv1.EraseUserResponse{User: &broodv1.User{
		Id:      user.GetUserId(),
		Project: project,
		Kind:    column.UserKind(user.GetUserKind()),
		Name:    user.GetUserName(),
	}}, nil
}

// retire has the scheduler stop a user's work and refuse any more. It also finds a user who is retired already.
func (u *Users) retire(ctx context.Context, project, nameOrID string) (*storev1.Rights, error) {
	user, err := u.Trees.DB.FindUser(ctx, project, nameOrID)
	if refusal.Reason(err) == refusal.NotFound {
		return u.Trees.DB.FindErasedUser(ctx, project, nameOrID)
	}
	if err != nil {
		return nil, err
	}
	if user.GetUserName() != nameOrID {
		// A repeat for a name that looks like an id must not go on to that id's user.
		namesake, err := u.Trees.DB.FindErasedUser(ctx, project, nameOrID)
		if refusal.Reason(err) != refusal.NotFound {
			return namesake, err
		}
	}
	// The entry comes first, so that no erasure is without one.
	entry := &broodv1.AuditEntry{
		Action: broodv1.AuditAction_AUDIT_ACTION_USER_ERASED, Project: project, Subject: user.GetUserId(),
	}
	err = auth.Audit(ctx, u.Trees.DB, entry)
	if err != nil {
		return nil, err
	}
	erase := &busv1.Erase{UserId: user.GetUserId()}
	_, err = u.Trees.Do(ctx, &busv1.Command{Kind: &busv1.Command_Erase{Erase: erase}})
	return user, err
}
