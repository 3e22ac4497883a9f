package model

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
)

// serveCheaply answers every request with a stream in one write, so that little of a figure is the server's.
func serveCheaply(b *testing.B, stream string) (url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	response := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(stream), stream)
	answerAll := func(conn net.Conn) {
		defer conn.Close()
		in := bufio.NewReaderSize(conn, 64<<10)
		for {
			post, err := http.ReadRequest(in)
			if err != nil {
				return
			}
			_, _ = in.Discard(int(post.ContentLength))
			_, _ = conn.Write(response)
		}
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go answerAll(conn)
		}
	}()
	return "http://" + listener.Addr().String()
}

// BenchmarkCall has a 20 KB preamble, a history that is tiny or 1 MB of code, and a one-sentence reply.
func BenchmarkCall(b *testing.B) {
	const sentence = "Done. The part you asked for is complete and nothing is left open."
	streams := map[config.API]string{
		chat: sse(text(sentence), stopped,
			`{"choices":[],"usage":{"prompt_tokens":1000,"completion_tokens":20}}`, "[DONE]"),
		messages: sse(begun, opened(0, textOpen), extended(0, "text", sentence),
			ended("end_turn"), `{"type":"message_stop"}`),
	}
	for _, api := range []config.API{chat, messages} {
		for _, files := range []int{0, 100} {
			b.Run(fmt.Sprintf("%s/%d files", api, files), func(b *testing.B) {
				client, req := NewClient(), requestTo(serveCheaply(b, streams[api]), api)
				defer client.Close()
				req.Preamble = NewPreamble(strings.Repeat("Do the task. ", 1540), []Tool{testTool})
				req.Messages = append(req.Messages, filesRead(files)...)
				b.ReportAllocs()
				for b.Loop() {
					_, err := client.Call(b.Context(), req)
					if err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// filesRead is a history in which each call gives 10 KB.
func filesRead(count int) (history []*broodv1.Message) {
	random := rand.New(rand.NewPCG(1, 2))
	words := strings.Split("if |err |!= |nil |{\n\t|}\n|return |\"reading %s\" |name, |ünd ", "|")
	for i := range count {
		var file strings.Builder
		for file.Len() < 10_000 {
			file.WriteString(words[random.IntN(len(words))])
		}
		id := CallID(int32(i), 0)
		history = append(history, assistant("", id), result(id, file.String()))
	}
	return history
}
