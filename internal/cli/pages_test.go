package cli

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
)

// listFive serves five runs, two on a page.
func listFive(
	_ context.Context, request *broodv1.ListRunsRequest, _ ...grpc.CallOption,
) (*broodv1.ListRunsResponse, error) {
	pages := map[string]*broodv1.ListRunsResponse{
		"":  {Runs: []*broodv1.Run{{Id: "a"}, {Id: "b"}}, NextPageToken: "c"},
		"c": {Runs: []*broodv1.Run{{Id: "c"}, {Id: "d"}}, NextPageToken: "e"},
		"e": {Runs: []*broodv1.Run{{Id: "e"}}},
	}
	return pages[request.GetPageToken()], nil
}

func TestPagesAreJoinedUpToTheLimit(t *testing.T) {
	for most, want := range map[uint]string{0: "abcde", 1: "a", 2: "ab", 3: "abc", 5: "abcde", 6: "abcde"} {
		limit := &rowLimit{most: most}
		answer, err := fetchFirst(t.Context(), limit, listFive, &broodv1.ListRunsRequest{})
		require.NoError(t, err)
		ids := ""
		for _, run := range answer.GetRuns() {
			ids += run.GetId()
		}
		assert.Equal(t, want, ids)
		assert.Empty(t, answer.GetNextPageToken())
		assert.Equal(t, len(want) < 5, limit.rowsLeftOut, "with a limit of %d", most)
	}
}
