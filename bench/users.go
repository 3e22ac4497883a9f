package main

import (
	"fmt"
	"sync/atomic"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// users compares a message among few users with one among many, who have each had a tree run.
func users() {
	b := install("", nil)
	defer b.stop()
	var made atomic.Int64
	treeOf := func(user int64) { b.ask(usual, &broodv1.SendRequest{User: fmt.Sprint("user", user)}) }
	newUser := func() { treeOf(made.Add(1)) }
	var turn atomic.Int64
	inNewSession := func() {
		user := fmt.Sprint("user", turn.Add(7919)%made.Load()+1)
		b.ask(usual, &broodv1.SendRequest{User: user, SessionKey: newName()})
	}
	erase := func(name string) { must(b.EraseUser(ctx, &broodv1.EraseUserRequest{Id: name})) }

	header("Users", "A user's tree alone, p50", "The operator's", "Trees a second, 256 in flight",
		"Erasing one", "Erasing one with 6,000 runs")
	for _, count := range []int{1000, *userCount} {
		spread(count-int(made.Load()), 256, newUser)
		theirs := drive(1, 3*time.Second, inNewSession).p50
		operators := drive(1, 3*time.Second, func() { b.ask(usual, &broodv1.SendRequest{SessionKey: newName()}) }).p50
		busy := drive(256, *length, inNewSession).perSecond
		light := median(5, func() { erase(fmt.Sprint("user", made.Add(-1)+1)) })
		spread(1000, 64, func() { b.ask(usual, &broodv1.SendRequest{User: "heavy", SessionKey: newName()}) })
		row(count, theirs, operators, busy, light, timed(func() { erase("heavy") }))
	}
}
