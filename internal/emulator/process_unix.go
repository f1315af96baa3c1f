//go:build unix

package emulator

import (
	"os/exec"
	"strconv"
	"syscall"
)

// watchdogCommand runs the command line stop once its standard input ends.
func watchdogCommand(stop []string) *exec.Cmd {
	return exec.Command("/bin/sh", append([]string{"-c", `read -r _; "$@"`, "spandrel-watchdog"}, stop...)...)
}

func killCommand(pid int) []string { return []string{"kill", "-KILL", strconv.Itoa(pid)} }

// ownGroup keeps Ctrl-C from a child: the parent may want to finish its work
// on the emulator, and the watchdog has to survive the parent.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
