// The twins of ../../gort/footprint.cpp.
package main

import (
	"sync"
	"sync/atomic"
	"time"

	. "bench/harness"
)

func withParked(whileParked func()) {
	count := Parameter("goroutines")
	release := make(chan struct{})
	var arrived, left atomic.Int64
	await := func(counter *atomic.Int64) {
		for int(counter.Load()) < count {
			time.Sleep(10 * time.Millisecond)
		}
	}
	waiter := func() {
		arrived.Add(1)
		<-release
		left.Add(1)
	}
	for range count {
		go waiter()
	}
	await(&arrived)
	time.Sleep(200 * time.Millisecond)
	whileParked()
	Expect("the count that left before the close", int(left.Load()), 0)
	close(release)
	await(&left)
}

func parked() {
	before := MemoryBytes()
	var grown float64
	withParked(func() { grown = MemoryBytes() - before })
	Report("bytes", grown/float64(Parameter("goroutines")))

	deadline := time.Now().Add(Duration("return_ms", time.Millisecond))
	returned := func() float64 { return 100 * (1 - (MemoryBytes()-before)/grown) }
	for returned() < 99 && time.Now().Before(deadline) {
		time.Sleep(100 * time.Millisecond)
	}
	Report("returned_percent", returned())
}

func idle() {
	withParked(func() { Report("cpu_percent", 100*CoresUsedAsleep()) })
}

var spinResult = sync.OnceValue(func() int { return Spin(Parameter("steps")) })

func compute() int {
	goroutines, steps := Parameter("goroutines"), Parameter("steps")
	Expect("the sum", SumOverGoroutines(goroutines, func(int) int { return Spin(steps) }), goroutines*spinResult())
	return goroutines
}

func main() {
	Main(map[string]func(){
		"parked":  parked,
		"idle":    idle,
		"sleep":   func() { MeasureSleeps(0) },
		"compute": Timed(compute),
	})
}
