package schema

import (
	"cmp"
	"encoding/json"
	"slices"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/brood-agents/brood/internal/json5"
)

// Text returns the JSON text of a schema that came through the API, or "" for none.
func Text(fields *structpb.Struct) string {
	if fields == nil {
		return ""
	}
	return TextOf(fields.AsMap())
}

// TextOf returns the JSON text of a schema that was decoded into maps, which have lost the order of its properties.
// A model writes them in the schema's order, so that "reason" before "verdict" matters. They are put in the
// order of "required", which zod and pydantic write as the fields were declared. The rest follow by name.
func TextOf(decoded map[string]any) string {
	text, _ := json.Marshal(decoded) // which holds only what JSON can
	source, err := json5.Parse("", text)
	if err != nil {
		return string(text) // for Compile to refuse
	}
	restoreOrder(source)
	text, _ = source.MarshalJSON()
	return string(text)
}

func restoreOrder(source *json5.Node) {
	for _, item := range source.Items {
		restoreOrder(item)
	}
	for _, member := range source.Members {
		restoreOrder(member.Value)
	}
	properties, required := source.Get("properties"), source.Get("required")
	if properties == nil || required == nil {
		return
	}
	places := map[string]int{} // below 0, so that the others come last
	for i, name := range required.Items {
		places[name.Text] = i - len(required.Items)
	}
	slices.SortStableFunc(properties.Members, func(a, b json5.Member) int {
		return cmp.Compare(places[a.Key], places[b.Key])
	})
}
