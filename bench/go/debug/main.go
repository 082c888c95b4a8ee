// The twin of ../../gort/debug.cpp.
package main

import (
	"io"
	"runtime/pprof"
	"runtime/trace"
	"sync"
	"sync/atomic"
	"time"

	. "bench/harness"
)

func pingPong() time.Duration {
	start, trips := time.Now(), Parameter("n")
	ping, pong := make(chan int), make(chan int)
	go PassOn(ping, pong)
	Expect("the token", Circulate(ping, pong, trips), trips)
	return time.Since(start)
}

func tracedPingPong() {
	pingPong()
	if err := trace.Start(io.Discard); err != nil {
		Fail(err)
	}
	defer trace.Stop()
	Report("ns", float64(pingPong())/float64(Parameter("n")))
}

func goroutineProfile() {
	release := make(chan struct{})
	var arrived, sleeper sync.WaitGroup
	for range Parameter("goroutines") {
		arrived.Add(1)
		go func() {
			arrived.Done()
			<-release
		}()
	}
	arrived.Wait()
	time.Sleep(200 * time.Millisecond)

	var isOver atomic.Bool
	var longestSleep time.Duration
	sleeper.Go(func() {
		for before := time.Now(); !isOver.Load(); before = time.Now() {
			time.Sleep(time.Millisecond)
			longestSleep = max(longestSleep, time.Since(before))
		}
	})
	time.Sleep(5 * time.Millisecond)
	start := time.Now()
	if err := pprof.Lookup("goroutine").WriteTo(io.Discard, 0); err != nil {
		Fail(err)
	}
	Report("profile_ms", 1e3*time.Since(start).Seconds())
	isOver.Store(true)
	sleeper.Wait()
	Report("longest_sleep_ms", 1e3*longestSleep.Seconds())
	close(release)
}

func main() {
	Main(map[string]func(){"traced_ping_pong": tracedPingPong, "goroutine_profile": goroutineProfile})
}
