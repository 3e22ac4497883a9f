package models

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/catalog"
)

func TestTheCatalogueCoversEveryHostedProvider(t *testing.T) {
	for name, known := range hostedProviders {
		assert.NotEmpty(t, catalog.BuiltIn().Models(catalogID(name)), name)
		if known.smallModel == "" {
			continue
		}
		small := catalog.BuiltIn().Find(catalogID(name), known.smallModel)
		assert.True(t, small != nil && small.Cost != nil && !small.NoTools, "%s/%s", name, known.smallModel)
	}
}
