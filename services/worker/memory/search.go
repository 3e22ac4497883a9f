package memory

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brood-agents/brood/internal/record"
)

const chunkBytes = 800

// A Hit is a passage of a note. Lines count from 1.
type Hit struct {
	Path      string  `json:"path"`
	StartLine int     `json:"startLine"`
	EndLine   int     `json:"endLine"`
	Score     float64 `json:"score"` // the best has 1
	Snippet   string  `json:"snippet"`
}

type chunk struct {
	Hit
	terms []term
}

// chunks cuts a note into passages. The note's name counts as part of each.
func chunks(path, text string) []chunk {
	name := strings.TrimSuffix(filepath.Base(path), ".md")
	var all []chunk
	for line := 1; text != ""; {
		size := chunkSize(text)
		passage := strings.TrimRight(text[:size], "\n")
		if strings.TrimSpace(passage) != "" {
			hit := Hit{Path: path, StartLine: line, EndLine: line + strings.Count(passage, "\n"), Snippet: passage}
			all = append(all, chunk{hit, terms(name + " " + passage)})
		}
		line += strings.Count(text[:size], "\n")
		text = text[size:]
	}
	return all
}

// chunkSize says where a text's first passage ends: before a heading, or else after a line or a word.
func chunkSize(text string) int {
	most := record.Clip(text, chunkBytes)
	if heading := strings.Index(most, "\n#"); heading > chunkBytes/8 {
		return heading + 1
	}
	if len(most) == len(text) {
		return len(text)
	}
	return cmp.Or(strings.LastIndexByte(most, '\n')+1, strings.LastIndexByte(most, ' ')+1, len(most))
}

// A tally holds what BM25 needs to know of all passages, for the terms of one query.
type tally struct {
	wanted       []term
	passages     float64
	terms        float64   // in all passages
	passagesWith []float64 // as in wanted
	matches      []*chunk
}

func (t *tally) add(c *chunk) {
	t.passages++
	t.terms += float64(len(c.terms))
	matched := false
	for i, wanted := range t.wanted {
		if _, found := slices.BinarySearch(c.terms, wanted); found {
			t.passagesWith[i]++
			matched = true
		}
	}
	if matched {
		t.matches = append(t.matches, c)
	}
}

func (t *tally) score(c *chunk) float64 {
	const k1, b = 1.2, 0.75
	relativeLength := float64(len(c.terms)) * t.passages / t.terms
	score := 0.0
	for i, wanted := range t.wanted {
		n := float64(count(c.terms, wanted))
		rarity := math.Log(1 + (t.passages-t.passagesWith[i]+0.5)/(t.passagesWith[i]+0.5))
		score += rarity * n * (k1 + 1) / (n + k1*(1-b+b*relativeLength))
	}
	return score
}

// rank scores passages by BM25. Among equals the later name comes first, which for daily notes is the newer.
func rank(notes map[string]*note, query string, limit int) []Hit {
	wanted := slices.Compact(terms(query))
	t := &tally{wanted: wanted, passagesWith: make([]float64, len(wanted))}
	for _, n := range notes {
		for i := range n.chunks {
			t.add(&n.chunks[i])
		}
	}
	hits := make([]Hit, len(t.matches))
	for i, c := range t.matches {
		hits[i] = c.Hit
		hits[i].Score = t.score(c)
	}
	slices.SortFunc(hits, func(x, y Hit) int {
		return cmp.Or(cmp.Compare(y.Score, x.Score), strings.Compare(y.Path, x.Path), x.StartLine-y.StartLine)
	})
	hits = hits[:min(len(hits), limit)]
	for i := range slices.Backward(hits) { // the best last, as the others are measured by it
		hits[i].Score = math.Round(hits[i].Score/hits[0].Score*100) / 100
	}
	return hits
}
