package auth

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	reflectionalphapb "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/record"
	"github.com/brood-agents/brood/internal/refusal"
)

// An access says who may use a route. An admin may use every route that has one.
type access int

const (
	nobody access = iota
	// open routes need no API token. Those that do anything check a secret of their own.
	open
	anyRole
	// projectRoles are the keys of any role that are not bound to one user.
	projectRoles
	apps
	// projectApps are the app keys that are not bound to one user.
	projectApps
	approvers
	admins
)

// GatewayPattern is the route that leads to the JSON form of the gRPC methods. Each is then authorized by its own name.
const GatewayPattern = "/"

// routes has each gRPC method by its full name, which also stands for its JSON form,
// and each plain HTTP route by its pattern.
var routes = map[string]access{
	broodv1.BroodService_Send_FullMethodName:             apps,
	broodv1.BroodService_Spawn_FullMethodName:            apps,
	broodv1.BroodService_GetRun_FullMethodName:           anyRole,
	broodv1.BroodService_ListRuns_FullMethodName:         anyRole,
	broodv1.BroodService_GetTree_FullMethodName:          anyRole,
	broodv1.BroodService_Watch_FullMethodName:            anyRole,
	broodv1.BroodService_Cancel_FullMethodName:           apps,
	broodv1.BroodService_Steer_FullMethodName:            apps,
	broodv1.BroodService_Retry_FullMethodName:            apps,
	broodv1.BroodService_RetryFailed_FullMethodName:      apps,
	broodv1.BroodService_ResetSession_FullMethodName:     apps,
	broodv1.BroodService_DeleteSession_FullMethodName:    apps,
	broodv1.BroodService_ListSessions_FullMethodName:     anyRole,
	broodv1.BroodService_GetHistory_FullMethodName:       anyRole,
	broodv1.BroodService_GetLanes_FullMethodName:         admins,
	broodv1.BroodService_GetStatus_FullMethodName:        anyRole,
	broodv1.BroodService_ListAgents_FullMethodName:       anyRole,
	broodv1.BroodService_GetUsage_FullMethodName:         anyRole,
	broodv1.BroodService_ListApprovals_FullMethodName:    anyRole,
	broodv1.BroodService_Decide_FullMethodName:           approvers,
	broodv1.BroodService_ListPendingCalls_FullMethodName: anyRole,
	broodv1.BroodService_AnswerCall_FullMethodName:       apps,
	broodv1.BroodService_ListGrants_FullMethodName:       anyRole,
	broodv1.BroodService_RevokeGrant_FullMethodName:      approvers,
	broodv1.BroodService_ListDeliveries_FullMethodName:   anyRole,
	broodv1.BroodService_Resend_FullMethodName:           apps,
	broodv1.BroodService_ResendAll_FullMethodName:        apps,

	broodv1.RecordService_ListCalls_FullMethodName:      anyRole,
	broodv1.RecordService_GetCallRequest_FullMethodName: projectRoles,
	broodv1.RecordService_ListPhases_FullMethodName:     anyRole,
	broodv1.RecordService_Fork_FullMethodName:           apps,

	broodv1.FileService_ListFiles_FullMethodName:  anyRole,
	broodv1.FileService_GetFile_FullMethodName:    anyRole,
	broodv1.FileService_PutFile_FullMethodName:    apps,
	broodv1.FileService_RemoveFile_FullMethodName: apps,

	"GET /v1/agents/{agent}/files/{path...}":    anyRole,
	"PUT /v1/agents/{agent}/files/{path...}":    apps,
	"DELETE /v1/agents/{agent}/files/{path...}": apps,

	broodv1.JobService_AddJob_FullMethodName:         apps,
	broodv1.JobService_ListJobs_FullMethodName:       anyRole,
	broodv1.JobService_GetJob_FullMethodName:         anyRole,
	broodv1.JobService_EditJob_FullMethodName:        apps,
	broodv1.JobService_SwitchJob_FullMethodName:      apps,
	broodv1.JobService_RunJob_FullMethodName:         apps,
	broodv1.JobService_RemoveJob_FullMethodName:      apps,
	broodv1.JobService_ListFirings_FullMethodName:    anyRole,
	broodv1.JobService_ListHeartbeats_FullMethodName: admins,
	broodv1.JobService_RunHeartbeat_FullMethodName:   admins,
	broodv1.JobService_ListAlerts_FullMethodName:     admins,

	broodv1.ChatService_ListChannels_FullMethodName:   admins,
	broodv1.ChatService_ListPairings_FullMethodName:   admins,
	broodv1.ChatService_ApprovePairing_FullMethodName: admins,
	broodv1.ChatService_RevokePairing_FullMethodName:  admins,
	broodv1.ChatService_RunCommand_FullMethodName:     admins,

	broodv1.LessonService_ListLessons_FullMethodName:  admins,
	broodv1.LessonService_GetLesson_FullMethodName:    admins,
	broodv1.LessonService_DecideLesson_FullMethodName: admins,

	broodv1.ModelService_ListModels_FullMethodName:     admins,
	broodv1.ModelService_RefreshCatalog_FullMethodName: admins,
	broodv1.WorkflowService_RunWorkflow_FullMethodName: admins,

	broodv1.KeyService_GetCaller_FullMethodName:        anyRole,
	broodv1.KeyService_CreateKey_FullMethodName:        projectApps,
	broodv1.KeyService_ListKeys_FullMethodName:         projectApps,
	broodv1.KeyService_RevokeKey_FullMethodName:        projectApps,
	broodv1.KeyService_GetWebhookSecret_FullMethodName: projectApps,
	broodv1.KeyService_ListAudit_FullMethodName:        admins,

	broodv1.UserService_ListUsers_FullMethodName: projectApps,
	broodv1.UserService_EraseUser_FullMethodName: projectApps,

	healthpb.Health_Check_FullMethodName: open,
	healthpb.Health_List_FullMethodName:  open,
	healthpb.Health_Watch_FullMethodName: open,

	reflectionpb.ServerReflection_ServerReflectionInfo_FullMethodName:      anyRole,
	reflectionalphapb.ServerReflection_ServerReflectionInfo_FullMethodName: anyRole,

	GatewayPattern:              anyRole,
	"GET /v1/runs/{id}/events":  anyRole,
	"POST /v1/chat/completions": apps,
	"GET /v1/models":            anyRole,
	"GET /v1/models/{id...}":    anyRole,
	"GET /debug/pprof/":         admins,
	"GET /debug/pprof/profile":  admins,
	"POST /console/sign-out":    anyRole,

	"POST /v1/responses":                         apps,
	"GET /v1/responses/{id}":                     anyRole,
	"DELETE /v1/responses/{id}":                  apps,
	"POST /v1/responses/{id}/cancel":             apps,
	"GET /v1/responses/{id}/input_items":         anyRole,
	"POST /v1/conversations":                     apps,
	"GET /v1/conversations/{id}":                 anyRole,
	"POST /v1/conversations/{id}":                apps,
	"DELETE /v1/conversations/{id}":              apps,
	"POST /v1/conversations/{id}/items":          apps,
	"GET /v1/conversations/{id}/items":           anyRole,
	"GET /v1/conversations/{id}/items/{item}":    anyRole,
	"DELETE /v1/conversations/{id}/items/{item}": apps,
	"POST /v1/files":                             apps,
	"GET /v1/files":                              anyRole,
	"GET /v1/files/{id}":                         anyRole,
	"GET /v1/files/{id}/content":                 anyRole,
	"DELETE /v1/files/{id}":                      apps,

	// The methods that start or stop work are also authorized as Send and Cancel are.
	"POST /a2a":         anyRole,
	"POST /a2a/{agent}": anyRole,
	"GET /a2a/{agent}":  open,
	"GET /a2a/{agent}/.well-known/agent-card.json": open,
	"GET /.well-known/agent-card.json":             open,

	"GET /readyz":                    open,
	"GET /openapi.json":              open,
	"GET /healthz":                   open,
	"GET /{$}":                       open,
	"GET /console/{file...}":         open,
	"POST /console/sign-in":          open,
	"POST /hooks/wake":               open,
	"POST /hooks/agent":              open,
	"/channels/{platform}/{account}": open,
}

// Routes lists the routes that anyone can be authorized for.
func Routes() []string { return slices.Sorted(maps.Keys(routes)) }

// methods names the calls of brood's own API that the caller may make.
func (c *Caller) methods() []string {
	var names []string
	for _, route := range Routes() {
		if strings.HasPrefix(route, "/brood.v1.") && routes[route].allows(c) {
			names = append(names, path.Base(route))
		}
	}
	return names
}

// IsOpen reports whether a route needs no API token.
func IsOpen(route string) bool { return routes[route] == open }

// Authorize refuses a route to the context's caller, unless its role allows it.
func Authorize(ctx context.Context, route string) error {
	caller := From(ctx)
	needed := routes[route]
	switch {
	case needed == nobody:
		return refusal.New(refusal.Forbidden, "brood has no rule on who may call %.200q, so nobody may", route)
	case needed == open:
		return nil
	case caller == nil:
		return errNoCredential
	case needed.allows(caller):
		return nil
	case needed == projectRoles, needed == projectApps && caller.Role == App:
		return refusal.New(refusal.Forbidden, "a key for one user cannot make this call")
	default:
		return refusal.New(refusal.Forbidden,
			"this call needs the role %s, and this key has %s", needed.roles(), record.Word(caller.Role))
	}
}

func (a access) allows(caller *Caller) bool {
	switch {
	case caller.IsAdmin() || a == anyRole:
		return true
	case a == projectRoles:
		return caller.UserID == ""
	case caller.Role == App:
		return a == apps || a == projectApps && caller.UserID == ""
	default:
		return caller.Role == Approver && a == approvers
	}
}

func (a access) roles() string {
	switch a {
	case apps, projectApps:
		return "app or admin"
	case approvers:
		return "approver or admin"
	default:
		return "admin"
	}
}
