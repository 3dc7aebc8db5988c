// Package kinds has ten functions, each of which gets slower in its own way when `planted` names it.
package kinds

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"time"
)

const (
	// Steps that take about 0.1 ms.
	unit = 75_000
	// A call that is long beside a sleep, or the start of a process.
	long  = 20 * unit
	pause = time.Millisecond
)

var (
	lateCalls, growthCalls int
	record                 [4096]byte
	rows                   [][]uint32
	journal                []uint64
	digest                 uint64
)

func mix(hash, value uint64) uint64 {
	return (hash ^ hash>>29 ^ value) * 0x9e3779b97f4a7c15
}

//go:noinline
func work(steps int) uint64 {
	hash := uint64(1)
	for step := range steps {
		hash = mix(hash, uint64(step))
	}
	return hash
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func steady() {
	work(unit)
	if planted == "steady" {
		work(unit * 4 / 10)
	}
}

func stall() {
	work(unit)
	if planted == "stall" && rand.IntN(1500) == 0 {
		work(700 * unit)
	}
}

// A flush that a short run never reaches.
func late() {
	work(unit)
	lateCalls++
	if planted == "late" && lateCalls%4000 == 0 {
		work(2200 * unit)
	}
}

func sleep() {
	work(long)
	if planted == "sleep" {
		time.Sleep(pause)
	}
}

var log = sync.OnceValue(func() *os.File {
	file, err := os.CreateTemp("", "planted")
	must(err)
	must(os.Remove(file.Name()))
	return file
})

// A record is written in small pieces instead of at once.
func io() {
	piece := len(record)
	if planted == "io" {
		piece = 64
	}
	work(unit)
	for at := 0; at < len(record); at += piece {
		_, err := log().WriteAt(record[at:at+piece], int64(at))
		must(err)
	}
}

// Another goroutine keeps the lock while it waits.
func lock() {
	var state sync.Mutex
	taken, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		state.Lock()
		deadline := time.Now().Add(pause)
		close(taken)
		if planted == "lock" {
			defer state.Unlock()
		} else {
			state.Unlock()
		}
		time.Sleep(time.Until(deadline))
	}()
	<-taken
	state.Lock()
	work(long)
	state.Unlock()
	<-done
}

func parallel() {
	share := make(chan uint64, 1)
	if planted == "parallel" {
		share <- work(long * 7 / 10)
	} else {
		go func() { share <- work(long * 7 / 10) }()
	}
	work(long)
	<-share
}

func garbage() {
	work(unit)
	if planted == "garbage" {
		rows = make([][]uint32, 1000)
		for index := range rows {
			rows[index] = make([]uint32, 12)
		}
	}
}

// A journal that every call reads is no longer emptied.
func growth() {
	growthCalls++
	if planted != "growth" && growthCalls%16 == 0 {
		journal = journal[:0]
	}
	journal = append(journal, 1, 2, 3, 4, 5, 6, 7, 8)
	hash := work(unit)
	for _, entry := range journal {
		hash = mix(hash, entry)
	}
	digest = hash
}

func subprocess() {
	work(long)
	if planted == "subprocess" {
		must(exec.Command("true").Run())
	}
}
