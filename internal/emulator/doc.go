// Package emulator finds or starts Google's Spanner emulator.
//
// [Start] takes the first of these that exists:
//
//  1. the running emulator that SPANNER_EMULATOR_HOST names;
//  2. emulator_main, on PATH or in the Cloud SDK that holds gcloud;
//  3. Google's Docker image.
//
// An emulator that Start launches listens on a free loopback port and does not
// outlive this process. A deferred call cannot promise that, because a process
// may be killed and a test binary exits without running one. So a shell waits
// beside the emulator on a pipe that only this process holds, and stops the
// emulator when the pipe closes. Unlike Linux's parent-death signal, that
// needs no goroutine pinned to a thread, reaches a container, and works on
// other systems too.
package emulator
