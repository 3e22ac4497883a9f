package items

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	rows := []string{`{"name":"Zoë","price":"1,5"}`, `{"name":"Li","price":""}`}
	values := []string{`{"id":12345678901234567890}`, "two"}
	for _, test := range []struct {
		name, content string
		want          []string
	}{
		{"a.txt", "\uFEFF one \r\n\r\ntwo\rthree", []string{"one", "two", "three"}},
		{"a", "\xff\xfea\x00\n\x00b\x00", []string{"a", "b"}},
		{"a.csv", "name,price\nZoë,\"1,5\"\nLi,\n", rows},
		{"a.CSV", "\uFEFFname;price;;\r\n;;;\r\nZoë;1,5;;\r\nLi\r\n", rows},
		{"a.csv", "sep=|\nname|price\nZoë|1,5\nLi|\n", rows},
		{"a.tsv", "name\tprice\nZoë\t1,5\nLi\t\n", rows},
		{"a.csv", "\"name\", \"price\"\n\"Zoë\", \"1,5\"\nLi\n", rows},
		{"a.csv", "n\n\"two\nlines\"\na; b\n<c>\n", []string{`{"n":"two\nlines"}`, `{"n":"a; b"}`, `{"n":"<c>"}`}},
		{"a.csv", "part,size\npipe,5\" long\n", []string{`{"part":"pipe","size":"5\" long"}`}},
		{"a.csv", ",a,a\n0,1,2\n", []string{`{"(column 1)":"0","a":"1","a (column 3)":"2"}`}},
		{"a.json", `[{"id": 12345678901234567890}, "two"]`, values},
		{"a.json", `{"total": 2, "data": [{"id": 12345678901234567890}, "two"]}`, values},
		{"a.json", "{\"id\": 12345678901234567890}\n\"two\"\n", values},
		{"a.jsonl", "{\"id\": 12345678901234567890}\r\n\r\n\"two\"", values},
		{"a.jsonl", `[{"id": 12345678901234567890}, "two"]`, values},
		{"a.json", `["", null]`, []string{`""`, "null"}},
	} {
		inputs, err := Split(test.name, []byte(test.content))
		require.NoError(t, err, test.content)
		var texts []string
		for _, input := range inputs {
			texts = append(texts, input.GetText())
		}
		assert.Equal(t, test.want, texts, test.content)
	}
}

func TestWhatCouldBeMisreadIsRefused(t *testing.T) {
	for _, test := range []struct{ name, content, fault string }{
		{"a.csv", "Prices;;\n\nname;price\nLi;2\n", "line 3 has 2 cells, and line 1 names 1"},
		{"a.csv", "name,note\nLi,\"open\nBo,x\n", "line 2"},
		{"a.csv", "name\nZo\xeb\n", "not UTF-8"},
		{"a.xlsx", "PK\x03\x04\x00\x00", "as CSV"},
		{"a.jsonl", "1\n\n{\"a\":\n", "line 3"},
		{"a.json", `{"a": [1], "b": [2]}`, "exactly one list"},
		{"a.json", "[\n1,\n2,\n]\n", "line 4"},
		{"a.json", `7`, "must hold a list"},
	} {
		_, err := Split(test.name, []byte(test.content))
		assert.ErrorContains(t, err, test.fault, test.content)
	}
}
