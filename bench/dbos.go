package main

import (
	"context"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// A dbosTree sends its children through a queue, which is how DBOS caps what runs at once.
type dbosTree struct {
	queue dbos.WorkflowOption
	wait  dbos.GetResultOption
}

func dbosCall(ctx dbos.Context, text string) (string, error) {
	step := func(ctx context.Context) (string, error) { return callModel(ctx, text) }
	return dbos.RunAsStep(ctx, step, dbos.WithStepName("model"))
}

func (t *dbosTree) root(ctx dbos.Context, text string) (string, error) {
	outline, err := dbosCall(ctx, text)
	if err != nil {
		return "", err
	}
	children := make([]dbos.WorkflowHandle[string], usual.width)
	for i := range children {
		children[i], err = dbos.RunWorkflow(ctx, dbosCall, childTask(outline, i), t.queue)
		if err != nil {
			return "", err
		}
	}
	replies := make([]string, len(children))
	for i, child := range children {
		replies[i], err = child.GetResult(t.wait)
		if err != nil {
			return "", err
		}
	}
	return dbosCall(ctx, finalTask(replies))
}

func openDBOS(databaseURL string, inFlight int) engine {
	config := dbos.Config{AppName: "bench", DatabaseURL: databaseURL + "&pool_max_conns=20", Logger: quiet}
	ctx := must(dbos.NewContext(context.Background(), config))
	// Each waiting parent polls for its results, so the best intervals grow with the load.
	resultPoll := time.Duration(inFlight) * time.Millisecond
	queuePoll := min(resultPoll, 10*time.Millisecond)
	queue := must(dbos.RegisterQueue(ctx, "children",
		dbos.WithGlobalConcurrency(2048), dbos.WithQueueBasePollingInterval(queuePoll)))
	t := &dbosTree{queue: dbos.WithQueue(queue), wait: dbos.WithHandlePollingInterval(resultPoll)}
	dbos.RegisterWorkflow(ctx, t.root, dbos.WithWorkflowName("root"))
	dbos.RegisterWorkflow(ctx, dbosCall, dbos.WithWorkflowName("child"))
	check(dbos.Launch(ctx))
	return engine{
		tree: func() {
			root := must(dbos.RunWorkflow(ctx, t.root, newName()))
			expect(usual, must(root.GetResult(t.wait)))
		},
		close: func() { check(dbos.Shutdown(ctx, 10*time.Second)) },
	}
}
