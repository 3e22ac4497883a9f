package lease

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// The bubble fails the test if a goroutine is left behind.
func TestWorkRunsSideBySideAndItsGoroutinesEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pool goroutines
		var done atomic.Int32
		start := time.Now()
		for range 3 {
			for range 1000 {
				pool.Go(func() {
					time.Sleep(time.Minute)
					done.Add(1)
				})
			}
			time.Sleep(time.Minute)
			synctest.Wait()
		}
		pool.Wait()
		assert.EqualValues(t, 3000, done.Load())
		assert.Equal(t, 3*time.Minute, time.Since(start))
	})
}
