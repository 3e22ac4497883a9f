package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

const (
	vocabularySize = 50_000
	storedUsers    = 1000
	rareRank       = 20_000
	// The model repeats in each child's task what a request has between these.
	topicStart, topicEnd = "ABOUT ", " END"
)

// wordOf returns the word of a rank. The lower the rank, the more often it is used.
func wordOf(rank int) string {
	letters := rand.New(rand.NewPCG(uint64(rank), 0))
	word := make([]byte, 4+letters.IntN(6))
	for i := range word {
		word[i] = byte('a' + letters.IntN(26))
	}
	return string(word)
}

func hanOf(rank int) string { return string(rune(0x4e00 + rank%3000)) }

// topicOf returns the text of one tree: an order's number, 30 words by Zipf's law, and in every tenth 20 in Chinese.
func topicOf(number int64) string {
	ranks := rand.NewZipf(rand.New(rand.NewPCG(uint64(number), 1)), 1.1, 1, vocabularySize)
	topic := fmt.Sprintf("order-%06d", number)
	for range 30 {
		topic += " " + wordOf(int(ranks.Uint64()))
	}
	if number%10 == 0 {
		topic += " "
		for range 20 {
			topic += hanOf(int(ranks.Uint64()))
		}
	}
	return topic
}

// fillWithTopics runs trees that each have their own text and metadata. Half are the operator's.
func (b *installation) fillWithTopics(trees int) {
	var made atomic.Int64
	spread(trees, 256, func() {
		number := made.Add(1)
		request := &broodv1.SendRequest{
			Text: usual.String() + topicStart + topicOf(number) + topicEnd, SessionKey: newName(), Wait: true,
			Metadata: map[string]string{"ticket": fmt.Sprint(number), "plan": fmt.Sprint(number % 3)},
		}
		if number%2 == 0 {
			request.User = fmt.Sprint("user", number/2%storedUsers)
		}
		expect(usual, must(b.Send(ctx, request)).GetRun().GetReply())
	})
}

// searches times the first page of each, and all the pages that it takes to find 50 runs or to reach the oldest.
func searches(b *installation, filledFrom time.Time) {
	words := func(text string) string { return "query=" + url.QueryEscape(text) }
	early := url.QueryEscape(filledFrom.Add(5 * time.Second).Format(time.RFC3339))
	header("A search for", "Runs found", "The first answer", "Until the page is full")
	for _, search := range [][2]string{
		{"A word that most runs have", words(wordOf(0))},
		{"A rare word", words(wordOf(rareRank))},
		{"Two words of middling use", words(wordOf(200) + " " + wordOf(300))},
		{"A phrase of two common words", words(`"` + wordOf(5) + " " + wordOf(6) + `"`)},
		{"An order's number, in one of the oldest trees", words("order-001234")},
		{"A word that no run has", words("xylophone")},
		{"Two Chinese characters", words(hanOf(40) + hanOf(2))},
		{"A common word, in one user's trees", words(wordOf(1)) + "&user=user7&roots=true"},
		{"A common word, among the oldest runs", words(wordOf(1)) + "&until=" + early},
		{"A common word, in failed runs", words(wordOf(1)) + "&state=RUN_STATE_ERROR"},
		{"A ticket in the metadata", "metadata[ticket]=1234"},
		{"A cost that no tree has", "minCostUsd=5"},
		{"An agent that has no runs", "agentId=nobody"},
	} {
		var found int
		first := median(5, func() { b.searchOnce(search[1], "") })
		full := median(3, func() { found = b.searchUntilFull(search[1]) })
		row(search[0], found, first, full)
	}
	row("A rare word, by `brood ps`", "", "", median(5, func() { b.cli("ps", "--query", wordOf(rareRank)) }))
}

const searchPage = 50

func (b *installation) searchOnce(query, token string) (found int, next string) {
	var answer struct {
		Runs          []struct{}
		NextPageToken string
	}
	path := strings.Join([]string{fmt.Sprint("/v1/runs?pageSize=", searchPage), query, "pageToken=" + token}, "&")
	check(json.Unmarshal(b.http("GET", path, ""), &answer))
	return len(answer.Runs), answer.NextPageToken
}

func (b *installation) searchUntilFull(query string) int {
	found, token := b.searchOnce(query, "")
	for found < searchPage && token != "" {
		var more int
		more, token = b.searchOnce(query, token)
		found += more
	}
	return min(found, searchPage)
}
