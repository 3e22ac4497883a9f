package main

import (
	"bufio"
	"fmt"
	"log"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// streamsStartWithin spreads the requests, as people would. All are then open together for the usual length.
const streamsStartWithin = 5 * time.Second

var (
	streamPattern = regexp.MustCompile(`STREAM (\d+) tokens at (\d+) a second`)
	// A token is the time at which the model wrote it, in microseconds.
	tokenPattern = regexp.MustCompile(`@(\d+)`)
)

// streams measures how long a token takes from the model server to a client.
func streams() {
	title := fmt.Sprintf("%d streams of %d tokens a second", *streamCount, *tokenRate)
	header(title, "A token's delay, p50", "p99", "Longest", "A stream's first token, p50", "p99", "brood's CPU")
	tokens := int((*length + streamsStartWithin).Seconds()) * *tokenRate
	for _, way := range []struct {
		name, path, body string
		apart            []string
	}{
		{"Responses, `brood up`", "/v1/responses", `{"stream":true,"input":%q}`, nil},
		{"Chat completions", "/v1/chat/completions", `{"stream":true,"messages":[{"role":"user","content":%q}]}`, nil},
		{
			"Responses, each service in its own process", "/v1/responses", `{"stream":true,"input":%q}`,
			[]string{"router", "scheduler", "worker"},
		},
	} {
		if !strings.Contains(way.name, *only) {
			continue
		}
		b := install("", nil, way.apart...)
		spread(100, 32, func() { b.tree(leaf) })
		delays := make([][]time.Duration, *streamCount)
		began, cpuBefore := time.Now(), b.cpu()
		var clients sync.WaitGroup
		for i := range delays {
			clients.Go(func() {
				time.Sleep(streamsStartWithin * time.Duration(i) / time.Duration(len(delays)))
				text := fmt.Sprintf("STREAM %d tokens at %d a second for %s", tokens, *tokenRate, newName())
				delays[i] = b.tokenDelays(way.path, fmt.Sprintf(way.body, text), tokens)
			})
		}
		clients.Wait()
		cores := float64(b.cpu()-cpuBefore) / float64(time.Since(began))
		b.stop()
		var firsts []time.Duration
		for _, ofStream := range delays {
			firsts = append(firsts, ofStream[0])
		}
		all := slices.Sorted(slices.Values(slices.Concat(delays...)))
		slices.Sort(firsts)
		row(way.name, all[len(all)/2], all[len(all)*99/100], all[len(all)-1],
			firsts[len(firsts)/2], firsts[len(firsts)*99/100], fmt.Sprintf("%.0f%% of a core", 100*cores))
	}
}

func (b *installation) cpu() (total time.Duration) {
	for _, p := range b.processes {
		total += p.cpu()
	}
	return total
}

// tokenDelays reads one stream, which must have each token once.
func (b *installation) tokenDelays(path, body string, tokens int) (delays []time.Duration) {
	req := must(http.NewRequest(http.MethodPost, b.url()+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := httpClient.Do(req)
	check(err)
	defer resp.Body.Close()
	lines := bufio.NewScanner(resp.Body)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		arrived := time.Now()
		_, delta, _ := strings.Cut(lines.Text(), `"delta":`)
		for _, match := range tokenPattern.FindAllStringSubmatch(delta, -1) {
			delays = append(delays, arrived.Sub(time.UnixMicro(must(strconv.ParseInt(match[1], 10, 64)))))
		}
	}
	check(lines.Err())
	if len(delays) != tokens {
		log.Panicf("a stream with the status %d had %d tokens of %d", resp.StatusCode, len(delays), tokens)
	}
	return delays
}

// writeTokens is the model's answer to a request that matches streamPattern.
func writeTokens(w http.ResponseWriter, request []byte) {
	match := streamPattern.FindSubmatch(request)
	tokens := must(strconv.Atoi(string(match[1])))
	rate := must(strconv.Atoi(string(match[2])))
	tick := time.NewTicker(time.Second / time.Duration(rate))
	defer tick.Stop()
	for range tokens {
		<-tick.C
		fmt.Fprintf(w, `data: {"choices":[{"index":0,"delta":{"content":"@%d"}}]}`+"\n\n", time.Now().UnixMicro())
		if http.NewResponseController(w).Flush() != nil {
			return
		}
	}
	writeStream(w, "{}", "stop")
}
