package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"cfgdrive/test/standin/script"
)

// unit is a systemd unit in a sandbox, which has no systemd. Its ExecStart really runs.
type unit struct{ name, text string }

func (c *call) systemctl() (status int) {
	if len(c.words) < 2 {
		return 0
	}
	// As in systemd, the units of one call are changed side by side.
	names := c.words[1:]
	statuses := make([]int, len(names))
	var jobs sync.WaitGroup
	for i, name := range names {
		jobs.Go(func() { statuses[i] = changeUnit(c.words[0], name) })
	}
	jobs.Wait()
	return slices.Max(statuses)
}

func changeUnit(verb, name string) (status int) {
	u := unit{name: strings.TrimSuffix(name, ".service")}
	for _, dir := range []string{"/run/systemd/system/", "/etc/systemd/system/"} {
		if text, err := os.ReadFile(dir + u.name + ".service"); err == nil {
			u.text = string(text)
		}
	}
	link := "/etc/systemd/system/multi-user.target.wants/" + u.name + ".service"
	switch {
	case verb == "show":
		loaded := map[bool]string{true: "loaded", false: "not-found"}[u.text != ""]
		active := map[bool]string{true: "active", false: "inactive"}[u.pid() > 0]
		fmt.Printf("LoadState=%s\nActiveState=%s\nMainPID=%d\n", loaded, active, u.pid())
	case u.text == "":
		fmt.Fprintf(os.Stderr, "Unit %s.service not found.\n", u.name)
		return 5
	case verb == "enable":
		must(os.RemoveAll(link))
		must(os.MkdirAll(filepath.Dir(link), 0o755))
		must(os.Symlink("../"+filepath.Base(link), link))
	case verb == "disable":
		must(os.RemoveAll(link))
	case verb == "stop":
		u.stop()
	case verb == "restart":
		u.stop()
		return u.start()
	case verb == "start" && u.pid() == 0:
		return u.start()
	}
	return 0
}

func (u unit) pidFile() string { return "/run/standin/" + u.name + ".pid" }

func (u unit) pid() int {
	text, _ := os.ReadFile(u.pidFile()) // There is none before the first start.
	if pid, err := strconv.Atoi(string(text)); err == nil && syscall.Kill(pid, 0) == nil {
		return pid
	}
	return 0
}

func (u unit) start() (status int) {
	command := regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(u.text)[1]
	cmd := exec.Command("sh", "-c", "exec "+command)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if strings.Contains(u.text, "Type=oneshot") {
		if cmd.Run() != nil {
			return 1
		}
		return 0
	}
	must(os.MkdirAll("/run/standin", 0o755))
	must(cmd.Start())
	must(os.WriteFile(u.pidFile(), []byte(strconv.Itoa(cmd.Process.Pid)), 0o644))
	return 0
}

func (u unit) stop() {
	pid := u.pid()
	if pid == 0 {
		return
	}
	_ = syscall.Kill(pid, syscall.SIGTERM) // It may have ended just now.
	for end := time.Now().Add(10 * time.Second); u.pid() > 0 && time.Now().Before(end); {
		time.Sleep(2 * time.Millisecond)
	}
	_ = syscall.Kill(-pid, syscall.SIGKILL) // Whatever it has left behind.
}

// discs mounts by copying. A downloaded image is a file that names a folder.
func (c *call) discs() (status int) {
	if c.name == "blkid" {
		discs, _ := filepath.Glob(script.DiscsDir + "/*") // The pattern is sound.
		if len(discs) == 0 {
			return 2
		}
		fmt.Println(strings.Join(discs, "\n"))
		return 0
	}
	point := c.words[len(c.words)-1]
	mark := "/run/standin/mounted" + strings.ReplaceAll(point, "/", "-")
	_, err := os.Stat(mark)
	mounted := err == nil
	if mounted && c.name == "mount" || !mounted && c.name == "umount" {
		fmt.Fprintln(os.Stderr, point, "is mounted already, or not at all")
		return 32
	}
	must(os.RemoveAll(point))
	must(os.Mkdir(point, 0o700))
	must(os.RemoveAll(mark))
	if c.name == "mount" {
		source := c.words[0]
		if named, err := os.ReadFile(source); err == nil {
			source = string(named)
		}
		must(os.MkdirAll(filepath.Dir(mark), 0o755))
		must(os.WriteFile(mark, nil, 0o644))
		must(exec.Command("cp", "-aT", source, point).Run())
	}
	return 0
}
