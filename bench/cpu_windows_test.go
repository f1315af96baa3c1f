package bench

import (
	"syscall"
	"time"
)

// cpuTime returns the user and system time of this process.
func cpuTime() time.Duration {
	var created, exited, system, user syscall.Filetime
	process, err := syscall.GetCurrentProcess()
	if err == nil {
		err = syscall.GetProcessTimes(process, &created, &exited, &system, &user)
	}
	if err != nil {
		panic(err)
	}
	ticks := (int64(system.HighDateTime)+int64(user.HighDateTime))<<32 + int64(system.LowDateTime) + int64(user.LowDateTime)
	return time.Duration(ticks) * 100 * time.Nanosecond
}
