// Package example writes a working spec and its inputs. Each example is a
// folder in assets/examples, plus what must be made afresh for each user.
package example

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"cfgdrive/assets/examples"
	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/plan"
)

// SpecName is the spec of every example.
const SpecName = "drive.yaml"

const planName = "plan.yaml"

// Example describes one.
type Example struct {
	Name, Summary string
	Needs         string // what the user must supply before it builds
	generate      func(files) error
}

// All lists the examples. The first is the default.
var All = []Example{
	{Name: "cfg01", Summary: "a cfg01 node, with a small model", generate: cfg01Inputs},
	{Name: "mirror", Summary: "the offline Aptly node beside it"},
	{Name: "vm", Summary: "a seed for any cloud image"},
	{Name: "fleet", Summary: "several drives from one spec"},
	{Name: "kubernetes", Summary: "a control plane and workers, with their own CA and token", generate: clusterSecrets,
		Needs: "put the programs that drive.yaml lists into bin/"},
}

type file struct {
	data   []byte
	secret bool
}

// files are keyed by slash-separated path. One that ends in a slash is an empty folder.
type files map[string]file

// Write puts the example in dir, replacing nothing. With ownPlan, a built-in
// plan is written out too, and the spec uses that copy.
func (e Example) Write(dir string, ownPlan bool) error {
	all, err := e.read()
	if err != nil {
		return err
	}
	if e.generate != nil {
		if err := e.generate(all); err != nil {
			return err
		}
	}
	if ownPlan {
		if err := all.copyPlan(e.Name); err != nil {
			return err
		}
	}
	if err := all.addSSHKey(); err != nil {
		return err
	}
	if err := all.addSchemas(); err != nil {
		return err
	}
	all.addIgnoreList(dir)
	return all.write(dir)
}

func (e Example) read() (files, error) {
	all := files{}
	return all, fs.WalkDir(examples.FS, e.Name, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := examples.FS.ReadFile(path)
		all[strings.TrimPrefix(path, e.Name+"/")] = file{data: data}
		return err
	})
}

// cfg01Inputs makes the packages, and two bare repositories, which cannot be kept inside ours.
func cfg01Inputs(all files) error {
	for _, name := range []string{"mk-pipelines", "pipeline-library"} {
		all[name+"/HEAD"] = file{data: []byte("ref: refs/heads/master\n")}
		all[name+"/config"] = file{data: []byte("[core]\n\trepositoryformatversion = 0\n\tbare = true\n")}
		all[name+"/objects/"], all[name+"/refs/"] = file{}, file{}
	}
	return all.addFormulas()
}

func (all files) copyPlan(name string) error {
	text := plan.Builtin(name)
	if text == nil {
		return diag.Errorf(diag.Pos{File: "--plan"}, "the example %s uses no built-in plan", name).
			Fix("those of %s do", strings.Join(plan.Builtins(), " and "))
	}
	all[planName] = file{data: text}
	spec := bytes.Replace(all[SpecName].data, []byte("\nplan: "+name), []byte("\nplan: "+planName), 1)
	all[SpecName] = file{data: spec}
	return nil
}

// addSSHKey gives the node a login that nobody else has.
func (all files) addSSHKey() error {
	if !bytes.Contains(all[SpecName].data, []byte("ops.pub")) {
		return nil
	}
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(private, "ops")
	if err != nil {
		return err
	}
	public, err := ssh.NewPublicKey(private.Public())
	if err != nil {
		return err
	}
	all["ops"] = file{data: pem.EncodeToMemory(block), secret: true}
	all["ops.pub"] = file{data: ssh.MarshalAuthorizedKey(public)}
	return nil
}

// addIgnoreList keeps secrets, and the drives that hold them, out of git.
func (all files) addIgnoreList(dir string) {
	const name = ".gitignore"
	if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
		return
	}
	list := "*-config.*\n*-installer.iso\n*-console.log\n"
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if all[path].secret {
			list += "/" + path + "\n"
		}
	}
	all[name] = file{data: []byte(list)}
}

func (all files) write(dir string) error {
	var problems diag.List
	var tops []string
	for _, path := range slices.Sorted(maps.Keys(all)) {
		top, _, _ := strings.Cut(path, "/")
		tops = append(tops, filepath.Join(dir, top))
	}
	tops = slices.Compact(tops)
	for _, top := range tops {
		if _, err := os.Lstat(top); err == nil {
			problems.Errorf(diag.Pos{File: top}, "it exists already").Fix("name an empty or new folder")
		}
	}
	if problems.Failed() {
		return problems
	}
	for path, file := range all {
		if err := file.write(dir + "/" + path); err != nil {
			for _, top := range tops {
				os.RemoveAll(top)
			}
			return err
		}
	}
	return nil
}

func (f file) write(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil || strings.HasSuffix(path, "/") {
		return err
	}
	if f.secret {
		return os.WriteFile(path, f.data, 0o600)
	}
	return os.WriteFile(path, f.data, 0o644)
}
