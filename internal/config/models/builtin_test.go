package models

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brood-agents/brood/internal/catalog"
)

func TestTheCatalogueCoversEveryHostedProvider(t *testing.T) {
	for name, known := range hostedProviders {
		assert.NotEmpty(t, catalog.BuiltIn().Models(new(Registry).catalogID(name)), name)
		if known.smallModel == "" {
			continue
		}
		small := catalog.BuiltIn().Find(new(Registry).catalogID(name), known.smallModel)
		assert.True(t, small != nil && small.Cost != nil && !small.NoTools, "%s/%s", name, known.smallModel)
	}
}

func TestEveryIDThatStandsForAnotherLeadsToAProviderWithAKey(t *testing.T) {
	for _, table := range []map[string]string{openClawAliases, signInProviders} {
		for name, other := range table {
			known, _ := builtinProvider(other, "")
			assert.NotEmpty(t, known.baseURL, name)
			assert.NotEmpty(t, known.variables, name)
		}
	}
}
