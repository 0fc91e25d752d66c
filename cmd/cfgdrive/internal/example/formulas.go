package example

import (
	"fmt"
	"strings"

	"cfgdrive/seed/source/apt"
)

// placeholderStates are all that the cfg01 plan may apply, by formula.
var placeholderStates = map[string]string{
	"docker":     "client client.images swarm",
	"etcd":       "server.service",
	"gerrit":     "client",
	"jenkins":    "client",
	"kubernetes": "master master.kube-addons pool.images",
	"linux":      "network system system.repo",
	"maas":       "cluster region",
	"nginx":      "server",
	"openldap":   "client",
	"openssh":    "",
	"postgresql": "client server",
	"reclass":    "",
	"salt":       "master minion minion.ca",
}

// The version is below any real one, so apt puts no placeholder in the place of an image's formula.
const placeholderControl = `Package: salt-formula-%s
Version: 0~example
Architecture: all
Maintainer: cfgdrive init <nobody@example.invalid>
Description: a placeholder whose states change nothing
`

const placeholderState = `%s is a placeholder from cfgdrive init:
  test.succeed_without_changes
`

// addFormulas makes a package for each formula, with the service classes that the example has in formulas/.
func (all files) addFormulas() error {
	const root = "/usr/share/salt-formulas/"
	for name, states := range placeholderStates {
		content := map[string]string{root + "env/" + name + "/init.sls": fmt.Sprintf(placeholderState, name)}
		for state := range strings.FieldsSeq(states) {
			state = name + "." + state
			content[root+"env/"+strings.ReplaceAll(state, ".", "/")+"/init.sls"] = fmt.Sprintf(placeholderState, state)
		}
		for path, class := range all {
			if within, ok := strings.CutPrefix(path, "formulas/"+name+"/"); ok {
				content[root+"reclass/service/"+name+"/"+within] = string(class.data)
			}
		}
		deb, err := apt.WriteDeb(fmt.Sprintf(placeholderControl, name), content)
		if err != nil {
			return err
		}
		all["debs/salt-formula-"+name+"_0~example_all.deb"] = file{data: deb}
	}
	return nil
}
