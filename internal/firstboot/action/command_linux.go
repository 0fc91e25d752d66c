package action

import "syscall"

// A child must not outlive a killed agent, or it would race with the resumed run.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
