package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/brood-agents/brood/client"
	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

func Example() {
	brood, err := client.New(client.Server{URL: os.Getenv("BROOD_URL"), Token: os.Getenv("BROOD_TOKEN")})
	if err != nil {
		log.Fatal(err)
	}
	defer brood.Close()

	ctx := context.Background()
	sent, err := brood.Send(ctx, &broodv1.SendRequest{Text: "Hello"})
	if err != nil {
		log.Fatal(err)
	}
	run, err := brood.Wait(ctx, sent.GetRun().GetId())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(run.GetState(), run.GetReply())
	// Output: RUN_STATE_OK You said: Hello
}

func connect() *client.Client {
	brood, err := client.New(client.Server{URL: os.Getenv("BROOD_URL"), Token: os.Getenv("BROOD_TOKEN")})
	if err != nil {
		log.Fatal(err)
	}
	return brood
}

func ExampleClient_Events() {
	brood := connect()
	defer brood.Close()

	ctx := context.Background()
	sent, err := brood.Send(ctx, &broodv1.SendRequest{SessionKey: "events", Text: "Good morning"})
	if err != nil {
		log.Fatal(err)
	}
	for event, err := range brood.Events(ctx, &broodv1.WatchRequest{Id: sent.GetRun().GetId(), Messages: true}) {
		if err != nil {
			log.Fatal(err)
		}
		for _, message := range event.GetMessages() {
			fmt.Println(message.GetRole(), message.GetParts()[0].GetText())
		}
		for _, run := range event.GetRuns() {
			if client.Ended(run) {
				fmt.Println(run.GetState())
			}
		}
	}
	// Output:
	// ROLE_USER Good morning
	// ROLE_ASSISTANT You said: Good morning
	// RUN_STATE_OK
}

func ExampleItems() {
	brood := connect()
	defer brood.Close()

	ctx := context.Background()
	for _, text := range []string{"one", "two", "three"} {
		_, err := brood.Send(ctx, &broodv1.SendRequest{SessionKey: "counting", Text: text, Wait: true})
		if err != nil {
			log.Fatal(err)
		}
	}
	request := &broodv1.ListRunsRequest{SessionKey: "agent:main:counting", PageSize: 2}
	for run, err := range client.Items(ctx, brood.ListRuns, request, (*broodv1.ListRunsResponse).GetRuns) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(run.GetTask())
	}
	// Output:
	// three
	// two
	// one
}

func ExampleError() {
	brood := connect()
	defer brood.Close()

	ctx := context.Background()
	order := &broodv1.SendRequest{SessionKey: "orders", Text: "Ship order 41", IdempotencyKey: "order-41"}
	_, err := brood.Send(ctx, order)
	if err != nil {
		log.Fatal(err)
	}
	order.Text = "Cancel order 41"
	_, err = brood.Send(ctx, order)
	if errors.Is(err, client.ErrKeyReused) {
		fmt.Println("Order 41 already has a run.")
	}
	// Output: Order 41 already has a run.
}
