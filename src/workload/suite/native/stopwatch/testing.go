// Added to Go's testing package, whose timer calls it, while a test binary is built. mod.rs says
// what the variables mean. The mode "own" may not allocate while the timer runs, or it would be counted.

package testing

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

const (
	benchGateWallClock    = 1
	benchGateProcessClock = 2
	benchGateThreadClock  = 3
	// Reading every thread's figures takes about this long, and some benchmarks stop their timer in each iteration.
	benchGateBrief = 200 * time.Microsecond
)

type benchGateMark struct {
	cpu, processCPU, queued time.Duration
	// Of the runtime's monitor thread, which nothing waits for.
	monitorCPU time.Duration
	thread     int
}

type benchGateTally struct {
	wall, cpu, helpers, blocked time.Duration
}

var (
	benchGateMode    = os.Getenv("BENCH_GATE_STOPWATCH")
	benchGateStarted benchGateMark
	benchGateSeen    benchGateTally
	// How long all threads but the monitor had waited for a core, and when that was read.
	benchGateQueued, benchGateQueuedAt time.Duration
)

func benchGateClock(clock uintptr) time.Duration {
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clock, uintptr(unsafe.Pointer(&now)), 0)
	return time.Duration(now.Nano())
}

func benchGateSchedule(thread string) (ran, queued time.Duration) {
	text, _ := os.ReadFile(thread + "/schedstat")
	fmt.Sscan(string(text), (*int64)(&ran), (*int64)(&queued))
	return ran, queued
}

// benchGateThreads lists them as they were started, and the runtime starts its monitor first.
func benchGateThreads() (monitor string, others []string) {
	folder, err := os.Open("/proc/self/task")
	if err != nil {
		return "", nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	for place, name := range names {
		if place == 1 {
			monitor = "/proc/self/task/" + name
		} else {
			others = append(others, "/proc/self/task/"+name)
		}
	}
	return monitor, others
}

func benchGateReadQueued() {
	_, threads := benchGateThreads()
	benchGateQueued = 0
	for _, thread := range threads {
		_, queued := benchGateSchedule(thread)
		benchGateQueued += queued
	}
	benchGateQueuedAt = benchGateClock(benchGateWallClock)
}

func benchGateTakeMark() benchGateMark {
	monitor, _ := benchGateThreads()
	monitorCPU, _ := benchGateSchedule(monitor)
	_, queued := benchGateSchedule("/proc/thread-self")
	cpu, processCPU := benchGateClock(benchGateThreadClock), benchGateClock(benchGateProcessClock)
	return benchGateMark{cpu, processCPU, queued, monitorCPU, syscall.Gettid()}
}

// benchGateStart is called just before the timer starts, or starts again from zero.
func benchGateStart(b *B) {
	switch benchGateMode {
	case "own":
		benchGateStarted.processCPU = benchGateClock(benchGateProcessClock)
	case "own-and-waits":
		if benchGateClock(benchGateWallClock)-benchGateQueuedAt > 25*benchGateBrief {
			benchGateReadQueued()
		}
		benchGateStarted.queued = benchGateQueued
		benchGateStarted.processCPU = benchGateClock(benchGateProcessClock)
	case "watch":
		if b.duration == 0 {
			benchGateSeen = benchGateTally{}
		}
		// Whatever other goroutines do is then done by other threads.
		if runtime.GOMAXPROCS(0) > 1 {
			runtime.LockOSThread()
		}
		benchGateStarted = benchGateTakeMark()
	}
}

// benchGateElapsed returns what the timer is to count of the wall time since it started.
func benchGateElapsed(wall time.Duration) time.Duration {
	// With several processors, the collector's CPU time would not have been waited for.
	if (benchGateMode != "own" && benchGateMode != "own-and-waits") || runtime.GOMAXPROCS(0) > 1 {
		return wall
	}
	own := benchGateClock(benchGateProcessClock) - benchGateStarted.processCPU
	if benchGateMode == "own-and-waits" && wall-own > benchGateBrief {
		benchGateReadQueued()
		if unqueued := wall - (benchGateQueued - benchGateStarted.queued); unqueued > own {
			return unqueued
		}
	}
	return own
}

// benchGateStop does so as the timer stops.
func benchGateStop(wall time.Duration) time.Duration {
	if benchGateMode == "watch" {
		benchGateAccount(wall, benchGateStarted, benchGateTakeMark())
	}
	return benchGateElapsed(wall)
}

func benchGateAccount(wall time.Duration, before, now benchGateMark) {
	seen, cpu := &benchGateSeen, now.processCPU-before.processCPU
	seen.wall += wall
	if runtime.GOMAXPROCS(0) > 1 && now.thread == before.thread {
		seen.helpers += cpu - (now.cpu - before.cpu) - (now.monitorCPU - before.monitorCPU)
		cpu = now.cpu - before.cpu
	}
	seen.cpu += cpu
	away := wall - cpu
	if now.thread == before.thread {
		away -= now.queued - before.queued
	}
	if away > 0 {
		seen.blocked += away
	}
}

// benchGateReport is called when a benchmark has its result.
func benchGateReport() {
	if seen := benchGateSeen; benchGateMode == "watch" {
		text := fmt.Sprintln(int64(seen.wall), int64(seen.cpu), int64(seen.helpers), int64(seen.blocked), 0)
		os.WriteFile(os.Getenv("BENCH_GATE_STOPWATCH_REPORT"), []byte(text), 0o600)
	}
}
