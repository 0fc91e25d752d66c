// Command standin plays the programs of a cfg01 image that tests cannot have for real. It is for
// guests and sandboxes only: `standin install` rewrites the machine that it runs on.
//
//	standin install [PROGRAM...]   make the image's users, files and units, and links for the programs
//	standin serve                  answer HTTP as Jenkins and as the key server
//	standin idle                   be a daemon
//	standin init                   be process 1 until standard input ends
//
// Called by another name, it plays that program by the rules of package script.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"cfgdrive/internal/textfile"
	"cfgdrive/test/standin/script"
)

// call is one invocation of a program.
type call struct {
	name   string
	words  []string // its arguments, less options
	script script.Script
}

func main() {
	if name := filepath.Base(os.Args[0]); name != "standin" {
		os.Exit(play(name, os.Args[1:]))
	}
	verb := ""
	if len(os.Args) > 1 {
		verb = os.Args[1]
	}
	switch verb {
	case "install":
		install(os.Args[2:])
	case "serve":
		must(http.ListenAndServe(script.Address, http.HandlerFunc(answerHTTP)))
	case "idle":
		hang()
	case "init":
		signal.Ignore(syscall.SIGCHLD) // The kernel then reaps orphans.
		fmt.Println("ready")
		_, _ = io.Copy(io.Discard, os.Stdin)
	default:
		must(errors.New("usage: standin install|serve|idle|init"))
	}
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "standin:", err)
		os.Exit(70)
	}
}

func hang() { time.Sleep(24 * time.Hour) }

// record notes a call, and returns its number and the rule for it, if any.
func (c *call) record() (number int, rule *script.Rule) {
	if text, err := os.ReadFile(script.Path); !errors.Is(err, fs.ErrNotExist) {
		must(json.Unmarshal(text, &c.script))
	}
	line := strings.Join(append([]string{c.name}, c.words...), " ")
	log, err := os.OpenFile(script.CallsPath, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	must(err)
	defer log.Close()
	before, err := io.ReadAll(log)
	must(err)
	_, err = fmt.Fprintln(log, line)
	must(err)
	must(log.Sync())
	number = strings.Count(string(before), "\n") + 1
	for _, rule := range c.script.Rules {
		pattern := regexp.MustCompile("(?m)^(?:" + rule.Call + ")$")
		if pattern.MatchString(line) && (rule.Times == 0 || len(pattern.FindAll(before, -1)) < rule.Times) {
			return number, &rule
		}
	}
	return number, nil
}

func play(name string, args []string) (status int) {
	c := call{name: name}
	for i := 0; i < len(args); i++ {
		takesValue := slices.Contains([]string{"-o", "-O", "-c", "-t", "--homedir"}, args[i])
		if takesValue || name == "salt-call" && args[i] == "-l" {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			c.words = append(c.words, args[i])
		}
	}
	number, rule := c.record()
	if number == c.script.KillAt {
		defer syscall.Kill(os.Getppid(), syscall.SIGKILL) //nolint:errcheck // The test sees whether it died.
	}
	if rule == nil {
		return c.answer()
	}
	fmt.Print(rule.Stdout)
	fmt.Fprint(os.Stderr, rule.Stderr)
	if rule.Hang {
		hang()
	}
	return rule.Status
}

func (c *call) answer() (status int) {
	switch line := strings.Join(c.words, " "); c.name {
	case "salt-call":
		must(textfile.WriteJSON(os.Stdout, map[string]json.RawMessage{"local": c.saltAnswer()}))
	case "salt-key":
		c.listKeys()
	case "systemctl":
		return c.systemctl()
	case "blkid", "mount", "umount":
		return c.discs()
	case "ssh-keyscan":
		fmt.Println(line, "ssh-ed25519 AAAAstandin")
	case "docker":
		if line == "stack ls" {
			fmt.Print("NAME    SERVICES\naptly   3\n")
		}
	case "maas":
		if strings.HasSuffix(line, " read") {
			fmt.Println(`[{"id": 4, "name": "ports_archive"}, {"id": 3, "name": "main_archive"}]`)
		}
	}
	return 0
}

func answerHTTP(w http.ResponseWriter, r *http.Request) {
	c := call{name: "GET", words: []string{r.RequestURI}}
	_, rule := c.record()
	switch {
	case rule != nil && rule.Hang:
		hang()
	case rule != nil:
		w.WriteHeader(max(rule.Status, http.StatusOK))
		fmt.Fprint(w, rule.Stdout)
	case strings.HasSuffix(r.URL.Path, ".key"):
		fmt.Fprint(w, script.Key)
	default:
		fmt.Fprintln(w, "stand-in")
	}
}
