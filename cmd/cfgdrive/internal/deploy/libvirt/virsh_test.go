package libvirt

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// TestMain plays virsh when it is called by that name. The host is the folder above the link:
//
//	domains/NAME  running/UUID  pool/VOLUME  calls  console  fail
//
// A command fails if it matches the pattern in fail, and if it is an upload, only after some bytes.
// A domain that is started has console for its log.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "virsh" {
		os.Exit(m.Run())
	}
	err := os.Chdir(os.Getenv(hostVariable))
	if err == nil {
		err = playVirsh(os.Args[4:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

const hostVariable = "CFGDRIVE_TEST_VIRSH_HOST"

type call []string

func (c call) option(name string) string { return c[slices.Index(c, "--"+name)+1] }

func playVirsh(c call) error {
	log, err := os.OpenFile("calls", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	line := strings.Join(c, " ")
	fmt.Fprintln(log, line)
	if failing, _ := os.ReadFile("fail"); len(failing) > 0 {
		if hit, _ := filepath.Match(string(failing), strings.ReplaceAll(line, "/", "")); hit {
			if c[0] == "vol-upload" {
				_ = os.WriteFile("pool/"+c.option("vol"), []byte("cut"), 0o600)
			}
			return errors.New("the connection was lost")
		}
	}
	switch c[0] {
	case "capabilities":
		return show("capabilities")
	case "pool-list", "net-list":
		fmt.Println("default")
		if slices.Contains(c, "--all") {
			fmt.Println("asleep")
		}
	case "pool-dumpxml":
		fmt.Println(`<pool type="dir"><target><path>/a pool &amp; more</path></target></pool>`)
	case "pool-refresh", "detach-device":
	case "attach-device":
		return appendToLogs("unsealed")
	case "list":
		return listFolder(map[bool]string{true: "domains", false: "running"}[slices.Contains(c, "--all")])
	case "dumpxml":
		return show("domains/" + c.option("domain"))
	case "define":
		return createFromInput("domains")
	default:
		if strings.HasPrefix(c[0], "vol-") {
			return playVolume(c)
		}
		return playDomain(c)
	}
	return nil
}

func playVolume(c call) error {
	switch c[0] {
	case "vol-list":
		return listFolder("pool")
	case "vol-create":
		return createFromInput("pool")
	case "vol-delete":
		return os.Remove("pool/" + c.option("vol"))
	case "vol-upload":
		return copyFile(c.option("file"), "pool/"+c.option("vol"), 0)
	}
	offset, _ := strconv.Atoi(c.option("offset")) // It may be absent.
	return copyFile("pool/"+c.option("vol"), c.option("file"), offset)
}

func playDomain(c call) error {
	paths, _ := filepath.Glob("domains/*")
	for _, path := range paths {
		var domain domainXML
		text, _ := os.ReadFile(path) // Another call may be writing it.
		if xml.Unmarshal(text, &domain) != nil || domain.UUID != c.option("domain") {
			continue
		}
		switch c[0] {
		case "start":
			return errors.Join(os.WriteFile("running/"+domain.UUID, nil, 0o600), appendToLogs("console"))
		case "destroy":
			return os.Remove("running/" + domain.UUID)
		case "undefine":
			return os.Remove(path)
		case "metadata":
			_ = xml.Unmarshal([]byte(c.option("set")), &domain.Metadata.Label)
			text, _ = xml.Marshal(domain)
			return os.WriteFile(path, text, 0o600)
		}
	}
	return fmt.Errorf("cannot play %q", c)
}

func show(path string) error { return copyFile(path, "/dev/stdout", 0) }

func copyFile(from, to string, offset int) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data[min(offset, len(data)):], 0o600)
}

func listFolder(folder string) error {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		fmt.Println(entry.Name())
	}
	return err
}

// createFromInput keeps the XML under the name that it gives, unless that is taken.
func createFromInput(folder string) error {
	text, err := io.ReadAll(os.Stdin)
	var named struct {
		Name string `xml:"name"`
	}
	if err := errors.Join(err, xml.Unmarshal(text, &named)); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(folder, named.Name), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil || strings.HasSuffix(named.Name, consoleLog) {
		return err
	}
	_, err = file.Write(text)
	return err
}

func appendToLogs(source string) error {
	added, err := os.ReadFile(source)
	if err != nil {
		return nil // The test wants nothing said.
	}
	logs, _ := filepath.Glob("pool/*" + consoleLog)
	for _, path := range logs {
		old, _ := os.ReadFile(path)
		err = errors.Join(err, os.WriteFile(path, append(old, added...), 0o600))
	}
	return err
}
