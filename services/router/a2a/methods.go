package a2a

import (
	"context"
	"errors"
	"iter"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
)

// methods is the SDK's RequestHandler for one call. It adds to each method the common checks and the protocol's errors.
type methods struct{ *call }

func answer[Request, Result any](
	ctx context.Context, c *call, tenant string, req Request, do func(context.Context, Request) (Result, error),
) (none Result, _ error) {
	if err := c.check(tenant); err != nil {
		return none, err
	}
	result, err := do(ctx, req)
	return result, c.protocolError(err)
}

var errClientLeft = errors.New("the client has left")

func stream[Request any](
	ctx context.Context, c *call, tenant string, req Request, do func(context.Context, Request, sendEvent) error,
) iter.Seq2[sdk.Event, error] {
	return func(yield func(sdk.Event, error) bool) {
		err := c.check(tenant)
		if err == nil {
			err = do(ctx, req, func(event sdk.Event) error {
				if !yield(event, nil) {
					return errClientLeft
				}
				return nil
			})
		}
		if err != nil && !errors.Is(err, errClientLeft) && ctx.Err() == nil {
			yield(nil, c.protocolError(err))
		}
	}
}

func (m methods) SendMessage(ctx context.Context, req *sdk.SendMessageRequest) (sdk.SendMessageResult, error) {
	return answer(ctx, m.call, req.Tenant, req, m.send)
}

func (m methods) SendStreamingMessage(ctx context.Context, req *sdk.SendMessageRequest) iter.Seq2[sdk.Event, error] {
	return stream(ctx, m.call, req.Tenant, req, m.sendAndFollow)
}

func (m methods) SubscribeToTask(ctx context.Context, req *sdk.SubscribeToTaskRequest) iter.Seq2[sdk.Event, error] {
	return stream(ctx, m.call, req.Tenant, req, m.subscribe)
}

func (m methods) GetTask(ctx context.Context, req *sdk.GetTaskRequest) (*sdk.Task, error) {
	return answer(ctx, m.call, req.Tenant, req, m.get)
}

func (m methods) ListTasks(ctx context.Context, req *sdk.ListTasksRequest) (*sdk.ListTasksResponse, error) {
	return answer(ctx, m.call, req.Tenant, req, m.list)
}

func (m methods) CancelTask(ctx context.Context, req *sdk.CancelTaskRequest) (*sdk.Task, error) {
	return answer(ctx, m.call, req.Tenant, req, m.cancel)
}

func (m methods) GetExtendedAgentCard(_ context.Context, req *sdk.GetExtendedAgentCardRequest) (*sdk.AgentCard, error) {
	return describe(bareCard(m.cfg, m.http, m.agent.ID), m.agent), m.check(req.Tenant)
}

var errNoPush = fault(sdk.ErrPushNotificationNotSupported,
	"brood sends no push notifications; use SubscribeToTask or GetTask")

func (methods) CreateTaskPushConfig(context.Context, *sdk.PushConfig) (*sdk.PushConfig, error) {
	return nil, errNoPush
}

func (methods) GetTaskPushConfig(context.Context, *sdk.GetTaskPushConfigRequest) (*sdk.PushConfig, error) {
	return nil, errNoPush
}

func (methods) ListTaskPushConfigs(
	context.Context, *sdk.ListTaskPushConfigRequest,
) (*sdk.ListTaskPushConfigResponse, error) {
	return nil, errNoPush
}

func (methods) DeleteTaskPushConfig(context.Context, *sdk.DeleteTaskPushConfigRequest) error {
	return errNoPush
}
