package emulator

import (
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

// A process is a running emulator and its watchdog. No goroutine attends it,
// so a leak check in a test that shares one finds nothing.
type process struct {
	cmd      *exec.Cmd
	watchdog *exec.Cmd
	lifeline io.Closer // the watchdog acts when this closes
	stdout   *os.File  // ends when the emulator exits
	log      *os.File  // its standard error
}

// running keeps each process reachable until it is stopped. Otherwise the
// garbage collector would close the lifeline of an Emulator whose owner kept
// only its address.
var running sync.Map

func startProcess(cmd *exec.Cmd, stopCommand func(pid int) []string) (_ *process, err error) {
	p := &process{cmd: cmd}
	defer func() {
		if err != nil {
			_ = p.stop() // the reason for not starting is the one to report
		}
	}()
	if p.log, err = os.CreateTemp("", "spandrel-emulator-*.log"); err != nil {
		return nil, err
	}
	_ = os.Remove(p.log.Name()) // Windows refuses while it is open; stop tries again
	var stdout *os.File
	if p.stdout, stdout, err = os.Pipe(); err != nil {
		return nil, err
	}
	defer stdout.Close()

	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = stdout, p.log, ownGroup()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	watchdog := watchdogCommand(stopCommand(cmd.Process.Pid))
	watchdog.SysProcAttr = ownGroup()
	if p.lifeline, err = watchdog.StdinPipe(); err != nil {
		return nil, err
	}
	if err := watchdog.Start(); err != nil {
		return nil, err
	}
	p.watchdog = watchdog
	running.Store(p, nil)
	return p, nil
}

// onExit calls f if the emulator exits before the returned function is called.
func (p *process) onExit(f func()) (cancel func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if _, err := io.Copy(io.Discard, p.stdout); err == nil {
			f()
		}
	}()
	return func() {
		if p.stdout.SetReadDeadline(time.Now()) == nil {
			<-done
		}
	}
}

// output returns the start of what the emulator has logged.
func (p *process) output() []byte {
	text, _ := io.ReadAll(io.NewSectionReader(p.log, 0, 2048))
	return text
}

// stop ends whatever has been started. The emulator is reaped last, so the
// watchdog cannot signal another process that has been given its id.
func (p *process) stop() (err error) {
	running.Delete(p)
	if p.watchdog != nil {
		err = p.lifeline.Close()
		_ = p.watchdog.Wait() // fails if the emulator had already gone
	}
	if p.cmd.Process != nil {
		_ = p.cmd.Process.Kill() // in case there was no watchdog
		_ = p.cmd.Wait()         // reports the kill
	}
	_ = p.stdout.Close()
	if p.log != nil {
		_ = p.log.Close()
		_ = os.Remove(p.log.Name())
	}
	return err
}
