package diag

import (
	"errors"
	"os"
	"testing"
)

func TestListPrintsEveryProblemOnce(t *testing.T) {
	var problems List
	problems.Warnf(Pos{"a.yaml", 3, 1}, "odd key").Fix("remove it")
	if problems.Failed() {
		t.Error("a warning failed the list")
	}
	problems.Add(Pos{File: "--model"}, &os.PathError{Op: "open", Path: "m", Err: os.ErrNotExist})
	problems.Add(Pos{File: "unused"}, Errorf(Pos{File: "b.env", Line: 2}, "bad name"))
	problems.Add(Pos{}, errors.New("plain"))
	problems.Add(Pos{}, errors.New("plain"))
	want := "a.yaml:3:1: warning: odd key\n  hint: remove it\n--model: error: m: file does not exist\nb.env:2: error: bad name\nerror: plain"
	if got := problems.Unique().Err().Error(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestNearest(t *testing.T) {
	known := []string{"runcmd", "ssh_authorized_keys", "ip", "user-data"}
	for word, want := range map[string]string{
		"rnucmd": "runcmd", "runcmds": "runcmd", "ssh_authorised_keys": "ssh_authorized_keys",
		"User_Data": "user-data", "IP": "ip", "id": "", "bootcmd": "",
	} {
		if got := Nearest(word, known); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", word, got, want)
		}
	}
}
