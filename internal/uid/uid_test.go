package uid_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/uid"
)

func TestAnIDComesAfterOneFromAClockThatIsAhead(t *testing.T) {
	const future = "7fffffff-ffff-7fff-bfff-ffffffffffff"
	assert.Regexp(t, "^80000000-0000-7", uid.After(future))
	assert.Less(t, uid.After("not an id"), future)
}
