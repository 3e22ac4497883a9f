package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/local"
)

const stalledReaders = 30

func readers() {
	stalled()
	fmt.Println()
	distantDatabase()
}

// stalled measures a router whose callers ask for large answers, and never read them.
func stalled() {
	b := install("", nil, "router")
	defer b.stop()
	id := b.tree(task{width: 6, depth: 2, replyBytes: 500 << 10})
	largeReply := chatCompletion(task{replyBytes: 6 << 20}, true)
	header(fmt.Sprintf("%d readers that never read", stalledReaders), "Router before, MiB", "With them, MiB")
	for _, kind := range []struct {
		name string
		open func() io.Closer
	}{
		{"A tree's events, as JSON", func() io.Closer {
			return b.stallHTTP("GET", "/v1/runs/"+id+"/events?messages=true", "")
		}},
		{"A tree's events, by gRPC", func() io.Closer {
			return b.stallGRPC(broodv1.BroodService_Watch_FullMethodName, &broodv1.WatchRequest{Id: id, Messages: true})
		}},
		{"A full page of runs, as JSON", func() io.Closer { return b.stallHTTP("GET", "/v1/runs/"+id+"/tree", "") }},
		{"A full page of runs, by gRPC", func() io.Closer {
			return b.stallGRPC(broodv1.BroodService_GetTree_FullMethodName, &broodv1.GetTreeRequest{Id: id})
		}},
		{"An OpenAI stream of 6 MiB", func() io.Closer {
			return b.stallHTTP("POST", "/v1/chat/completions", largeReply)
		}},
	} {
		b.processes[len(b.processes)-1].kill()
		router := b.serve("router")
		b.awaitReady()
		before := router.memory()
		var connections []io.Closer
		for range stalledReaders {
			connections = append(connections, kind.open())
			time.Sleep(200 * time.Millisecond)
		}
		time.Sleep(10 * time.Second)
		row(kind.name, before, router.memory())
		for _, conn := range connections {
			check(conn.Close())
		}
	}
}

func (b *installation) stallHTTP(method, path, body string) io.Closer {
	conn := must(net.Dial("tcp", b.address))
	check(conn.(*net.TCPConn).SetReadBuffer(4 << 10))
	req := must(http.NewRequest(method, b.url()+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+token)
	check(req.Write(conn))
	return conn
}

func (b *installation) stallGRPC(method string, request proto.Message) io.Closer {
	conn := must(grpc.NewClient(b.address, grpc.WithTransportCredentials(insecure.NewCredentials())))
	authorized := metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	stream := must(conn.NewStream(authorized, &grpc.StreamDesc{ServerStreams: true}, method))
	check(stream.SendMsg(request))
	return conn
}

// distantDatabase times a plain read while many watch one busy tree.
func distantDatabase() {
	const roundTrip = 20 * time.Millisecond
	postgres := must(local.StartPostgres(ctx, must(os.MkdirTemp(scratch, ""))))
	defer postgres.Stop()
	address := must(url.Parse(postgres.URL))
	proxy := delayingProxy(address.Host, roundTrip)
	defer proxy.Close()
	address.Host = proxy.Addr().String()
	// With two slots, the tree's children end one after another for longer than the measurement.
	const config = `agents: {defaults: {subagents: {maxConcurrent: 2}}}`
	b := install(config, []string{"BROOD_DATABASE_URL=" + address.String()})
	defer b.stop()
	endedID := b.tree(leaf)
	header("Watchers of a busy tree, with Postgres 20 ms away", "Reading a run, p50", "p99")
	for _, watchers := range []int{0, 300, 3000} {
		id := b.post(wide(1000).taking(20 * time.Millisecond))
		var watching sync.WaitGroup
		watching.Go(func() { spread(watchers, watchers, func() { b.watchToEnd(id) }) })
		time.Sleep(*length)
		reads := drive(1, *length, func() { b.http("GET", "/v1/runs/"+endedID, "") })
		row(watchers, reads.p50, reads.p99)
		must(b.Cancel(ctx, &broodv1.CancelRequest{Id: id}))
		watching.Wait()
	}
}

// delayingProxy passes connections on to target, and holds back what target sends.
func delayingProxy(target string, delay time.Duration) net.Listener {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far := must(net.Dial("tcp", target))
			go copyLate(far, near, 0)
			go copyLate(near, far, delay)
		}
	}()
	return listener
}

// copyLate delays each piece from its own arrival, so that the delays do not add up.
func copyLate(to, from net.Conn, delay time.Duration) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 1024)
	go func() {
		defer to.Close()
		for p := range pieces {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // a closed connection also ends the reads below
		}
	}()
	defer close(pieces)
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		pieces <- piece{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
	}
}
