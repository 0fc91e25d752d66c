package seed

import (
	"strings"
	"sync"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/internal/ondrive/envfile"
	"cfgdrive/internal/parallel"
	"cfgdrive/internal/secret"
	"cfgdrive/internal/textfile"
	"cfgdrive/model"
	"cfgdrive/seed/cloudinit"
	"cfgdrive/seed/image/boot"
	"cfgdrive/seed/image/installer"
	"cfgdrive/seed/network"
	"cfgdrive/seed/source"
	"cfgdrive/seed/spec"
	"cfgdrive/seed/tree"
)

// inputs holds what the drives of a job may share, each read and checked once.
type inputs struct {
	userData   shared[*cloudinit.UserData]
	metaData   shared[*cloudinit.MetaData]
	vendorData shared[*cloudinit.VendorData]
	keys       shared[[]cloudinit.Key]
	passwords  shared[string]
	networks   shared[*network.Config]
	gpgKeys    shared[*tree.Entry]
	envs       shared[*envfile.Env]
	plans      shared[*plan.Plan]
	agents     shared[string]
	models     shared[*model.Model]
	trees      shared[*tree.Entry]
	checkouts  shared[checkedOut]
	keyrings   shared[keyReader]
	bases      shared[*boot.Base]
	disks      shared[openedImage]
	images     shared[*installer.Image]
	kits       shared[*installer.Kit]

	outputs []string       // resolved, to be left out of packed trees
	uses    map[string]int // by source path, the number of parts that pack it

	mutex sync.Mutex
	read  []spec.Value // every local file and tree, which no output may replace
	kept  int64        // bytes of shared trees held in memory
}

func (in *inputs) note(value spec.Value) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.read = append(in.read, value)
}

// shared remembers a value for each key, with the problems met in making it.
type shared[V any] struct {
	mutex sync.Mutex
	made  map[string]func() (V, diag.List)
}

func (s *shared[V]) get(key string, problems *diag.List, load func(*diag.List) V) V {
	s.mutex.Lock()
	once := s.made[key]
	if once == nil {
		once = sync.OnceValues(func() (value V, found diag.List) {
			value = load(&found)
			return value, found
		})
		if s.made == nil {
			s.made = map[string]func() (V, diag.List){}
		}
		s.made[key] = once
	}
	s.mutex.Unlock()
	value, found := once()
	*problems = append(*problems, found...)
	return value
}

type parser[V any] func(name string, raw []byte, problems *diag.List) V

// file parses the file that a setting names. It gives the zero V if the setting is unset or the file unreadable.
func (s *shared[V]) file(in *inputs, setting spec.Value, problems *diag.List, parse parser[V]) (none V) {
	if !setting.IsSet() {
		return none
	}
	return s.get(setting.Path(), problems, func(problems *diag.List) V {
		if raw, ok := in.readFile(setting, problems); ok {
			return parse(setting.Path(), raw, problems)
		}
		return none
	})
}

func (in *inputs) readFile(setting spec.Value, problems *diag.List) (raw []byte, ok bool) {
	in.note(setting)
	raw, err := textfile.ReadBytes(setting.Path())
	// What was given for a path may be a secret, so these two are not echoed.
	switch {
	case err != nil && source.IsRemote(setting.Text):
		problems.Errorf(setting.Pos, "this takes a local file, not the address %s", secret.PublicURL(setting.Text)).
			Fix("download it first")
	case err != nil && strings.Contains(setting.Text, "\n"):
		problems.Errorf(setting.Pos, "this takes the path of a file, not its content").
			Fix("save the text in a file, and name that")
	default:
		problems.Add(setting.Pos, err)
	}
	return raw, err == nil
}

func eachDrive(drives []*Drive, do func(*Drive)) {
	parallel.Each(len(drives), func(i int) { do(drives[i]) })
}
