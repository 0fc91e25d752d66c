package agent

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/firstboot/action"
	"cfgdrive/internal/firstboot/plan"
	"cfgdrive/internal/ondrive/envfile"
	"cfgdrive/internal/ondrive/inventory"
	"cfgdrive/internal/python/pyyaml"
)

// readSettings lays the plan's env files over the process's environment, as sourcing them would.
func (r *run) readSettings() error {
	var problems diag.List
	r.env = new(envfile.Env)
	for _, setting := range r.Environ {
		name, value, _ := strings.Cut(setting, "=")
		r.env.Set(name, value, diag.Pos{}, new(diag.List)) // A name that is not valid in a shell is dropped.
	}
	envPath := r.plan.EnvPath
	if envPath == r.lostEnvFile() {
		envPath = envCopyPath
	}
	if envPath == envCopyPath && !r.has(envCopyPath) && r.Plan == launchedPlanPath {
		problems.Errorf(diag.Pos{}, "the drive's env file %s is gone", r.plan.EnvPath).
			Fix("write it again, or name the drive with --drive")
	}
	for _, path := range []string{envPath, r.plan.SettingsPath} {
		if r.has(path) {
			r.env.Source(r.path(path), &problems)
		}
	}
	r.host.Scope = r.plan.Scope(r.env, r, &problems)
	r.secrets = r.plan.Secrets(r.env, r.host.Scope)
	return problems.Unique().Err()
}

// lostEnvFile gives the path of the env file that a drive wrote, if that has been removed.
func (r *run) lostEnvFile() string {
	if path := action.ReadID(r.path(envPathRecord)); !r.has(path) {
		return path
	}
	return ""
}

// exportSettings hands the variables to the steps' programs, and the proxies to the agent's own downloads.
func (r *run) exportSettings() error {
	settings := map[string]string{
		// A unit starts without these two.
		"HOME": "/root",
		"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		// Ubuntu's needrestart would restart the agent's unit when a step upgrades a library.
		"NEEDRESTART_SUSPEND": "1",
	}
	for _, v := range r.env.Vars() {
		settings[v.Name] = v.Value
	}
	for _, v := range r.plan.Variables {
		settings[v.Name] = r.host.Scope.Vars.Get(v.Name).Text
	}
	for name, value := range settings {
		if err := r.Setenv(name, value); err != nil {
			return fmt.Errorf("cannot set %s: %w", name, err)
		}
	}
	return nil
}

// Lookup implements plan.Machine.
func (r *run) Lookup(name string) (*pyyaml.Node, error) {
	if slices.Contains(inventory.Names, name) {
		vars, err := r.inventoryVars()
		return vars.Get(name), err
	}
	if r.journal == nil {
		return nil, nil
	}
	return r.journal.fact(name)
}

func (r *run) inventoryVars() (*pyyaml.Node, error) {
	hosts, err := inventory.Read(os.DirFS(r.path(action.DriveDir)))
	if err != nil {
		return nil, err
	}
	return hosts.Vars(), nil
}

// Ask implements plan.Machine.
func (r *run) Ask(function string, args []string) (bool, error) {
	switch function {
	case plan.HasUnit:
		if r.host.Log == nil {
			return false, errors.New("a dry run starts no program")
		}
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		unit, err := r.host.Unit(ctx, args[0])
		return unit.Exists, err
	case plan.ExpiresWithin:
		return expiresWithin(r.path(args[0]), args[1])
	}
	_, err := os.Stat(r.path(args[0]))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return false, nil
	}
	return true, err
}

func expiresWithin(path, span string) (bool, error) {
	duration, err := time.ParseDuration(span)
	if err != nil {
		return false, err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			return time.Until(certificate.NotAfter) < duration, nil
		}
	}
	return false, fmt.Errorf("%s holds no certificate", path)
}
