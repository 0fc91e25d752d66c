package pyyaml

import (
	"encoding/json"
	"reflect"
	"testing"
)

func FuzzParseJSONAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`7`, ` "a\"\\" `, `[[],{},-1.5e3,null,true,"\u00e9"]`, "{\"a\":{\"\":[false]},\r\n\"a\":0}", `{"a":1,}`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		document, err := ParseJSON("f", data)
		var want, got any // JSON has no narrower type.
		if err != nil || json.Unmarshal(data, &want) != nil {
			if err == nil && !json.Valid(data) {
				t.Errorf("%q was accepted", data)
			}
			return
		}
		again, _ := document.Root.MarshalJSON()
		if err := json.Unmarshal(again, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q became %s", data, again)
		}
	})
}

func TestJSONPositionsCountCharacters(t *testing.T) {
	document, err := ParseJSON("f", []byte("{\"a\": 1,\n \"é\": [10, true]}"))
	if err != nil || document.Root.Get("é").Items[1].Pos.String() != "f:2:12" {
		t.Errorf("got %+v, %v", document, err)
	}
}
