package humanize

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"
)

func TestDurationsAndCountsChangeUnitAtTheirEdges(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second:     "0.0s",
		59 * time.Second: "59.0s",
		65 * time.Second: "1m05s",
		47 * time.Hour:   "47h00m",
		48 * time.Hour:   "2d",
	} {
		assert.Equal(t, want, Duration(d))
	}
	for n, want := range map[int64]string{999: "999", 1000: "1.0k", 999_949: "999.9k", 999_950: "1.0M"} {
		assert.Equal(t, want, Count(n))
	}
}

func TestFromNowSaysWhichWay(t *testing.T) {
	const week = 7*24*time.Hour + time.Hour
	assert.Equal(t, "-", FromNow(nil))
	assert.Equal(t, "in 7d", FromNow(timestamppb.New(time.Now().Add(week))))
	assert.Equal(t, "7d ago", FromNow(timestamppb.New(time.Now().Add(-week))))
}
