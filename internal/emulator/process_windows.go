package emulator

import (
	"os/exec"
	"strconv"
	"syscall"
)

// watchdogCommand runs the command line stop once its standard input ends.
func watchdogCommand(stop []string) *exec.Cmd {
	return exec.Command("cmd", append([]string{"/d", "/c", "sort", "&"}, stop...)...)
}

func killCommand(pid int) []string { return []string{"taskkill", "/f", "/pid", strconv.Itoa(pid)} }

// ownGroup keeps Ctrl-C from a child, so that the watchdog survives the parent.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
