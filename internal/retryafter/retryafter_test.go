package retryafter

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestEveryFormOfRetryAfter(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"":                              0,
		"1.5":                           1500 * time.Millisecond,
		"-3":                            0,
		"NaN":                           0,
		"soon":                          0,
		"1e99":                          longest,
		"Wed, 21 Oct 2015 07:28:00 GMT": 0,
		"Fri, 01 Jan 9999 00:00:00 GMT": longest,
	} {
		assert.Equal(t, want, From(http.Header{"Retry-After": {value}}), value)
	}
	assert.Equal(t, 20*time.Millisecond, From(http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"20"}}))
}
