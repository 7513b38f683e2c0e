package proc

import (
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
)

// guard starts a shell that kills a process group once its input closes, which the kernel sees to however this
// process ends. It needs nothing of Linux, and unlike a death signal it also reaches grandchildren.
func guard(group int, leads bool) (killGroup func(), err error) {
	if !leads { // the group is this process's own
		return func() {}, nil
	}
	shell := exec.Command("/bin/sh", "-c", `read -r _; kill -s KILL -- "-$1"`, "sawhorse-guard", strconv.Itoa(group))
	shell.Env = []string{}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the shell that guards it: %w", err)
	}
	return func() {
		_ = input.Close()
		_ = shell.Wait() // it fails if the group is empty, as it usually is
	}, nil
}
