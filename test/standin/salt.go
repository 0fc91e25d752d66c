package main

import (
	"encoding/json"
	"os"
	"strings"

	"cfgdrive/internal/textfile"
)

func (c *call) saltAnswer() json.RawMessage {
	switch c.words[0] {
	case "state.apply":
		return json.RawMessage(`{"test_|-done_|-done_|-nop": {"result": true, "changes": {}, "__id__": "done", "__sls__": "standin"}}`)
	case "pillar.items":
		return c.pillar(nil)
	case "pillar.item":
		found := map[string]json.RawMessage{}
		for _, key := range c.words[1:] {
			found[key] = c.pillar(strings.Split(key, ":"))
		}
		answer, err := json.Marshal(found)
		must(err)
		return answer
	}
	return json.RawMessage("true")
}

func (c *call) pillar(path []string) json.RawMessage {
	value := c.script.Pillar
	if value == nil {
		value = json.RawMessage("{}")
	}
	for _, key := range path {
		var children map[string]json.RawMessage
		if json.Unmarshal(value, &children) != nil || children[key] == nil {
			return json.RawMessage(`""`)
		}
		value = children[key]
	}
	return value
}

func (c *call) listKeys() {
	keys := c.script.Keys
	if keys == nil {
		config, err := os.ReadFile("/etc/salt/minion.d/minion.conf")
		must(err)
		keys = map[string][]string{"minions": {strings.Fields(string(config))[1]}}
	}
	must(textfile.WriteJSON(os.Stdout, keys))
}
