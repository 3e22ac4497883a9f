package client

import (
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

func apiMethods() []protoreflect.MethodDescriptor {
	var methods []protoreflect.MethodDescriptor
	protoregistry.GlobalFiles.RangeFilesByPackage("brood.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				methods = append(methods, service.Methods().Get(j))
			}
		}
		return true
	})
	return methods
}

func TestTheClientHasEveryCallAndItsNameTellsWhetherItOnlyReads(t *testing.T) {
	t.Parallel()
	require.NotEmpty(t, apiMethods())
	for _, method := range apiMethods() {
		name := string(method.Name())
		_, exists := reflect.TypeFor[*Client]().MethodByName(name)
		assert.True(t, exists, "Client lacks %s", method.FullName())
		rule := proto.GetExtension(method.Options(), annotations.E_Http).(*annotations.HttpRule)
		// Files have plain routes, and no rule.
		if rule != nil && (strings.HasPrefix(name, "Get") || strings.HasPrefix(name, "List")) {
			assert.NotEmpty(t, rule.GetGet(), "%s would be repeated as a read, but is no GET", name)
		}
	}
}

func TestEachOutageGetsTheWholePatience(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := NewWithLookup(nil)
		c.caller.dialer.serverExists.Store(true)
		o := &outage{caller: c.caller}
		for range 2 {
			start := time.Now()
			var err error
			for err == nil {
				err = o.wait(t.Context(), ErrUnavailable)
			}
			assert.InDelta(t, DefaultPatience, time.Since(start), float64(longestPause))
			o.end()
		}
	})
}
