// The twins of ../../gort/wide.cpp.
package main

import (
	"reflect"
	"runtime"
	"strings"
	"sync"
	"time"

	. "bench/harness"
)

// block is a number behind some padding.
type block[Padding any] struct {
	_      Padding
	number int
}

// bySize picks the round for blocks of 8, 64, 512 or 4096 bytes.
func bySize(rounds map[int]func() int) func() int {
	return func() int {
		round := rounds[Parameter("bytes")]
		if round == nil {
			Fail("bytes must be 8, 64, 512 or 4096")
		}
		return round()
	}
}

func values[Padding any]() int {
	count := Parameter("n")
	blocks := make(chan block[Padding], Parameter("capacity"))
	go func() {
		var next block[Padding]
		for value := range count {
			next.number = value
			blocks <- next
		}
		close(blocks)
	}()
	total := 0
	for next := range blocks {
		total += next.number
	}
	Expect("the sum", total, SumBelow(count))
	return count
}

func freshStrings() int {
	count, length := Parameter("n"), Parameter("bytes")
	lines := make(chan string, Parameter("capacity"))
	go func() {
		source := strings.Repeat("x", length)
		for range count {
			lines <- strings.Clone(source)
		}
		close(lines)
	}()
	total := 0
	for line := range lines {
		total += len(line)
	}
	Expect("the total length", total, count*length)
	return count
}

func captures[Padding any]() int {
	return SpawnRound(func(slot *int, value int, finished *sync.WaitGroup) {
		captured := block[Padding]{number: value}
		go func() {
			*slot = captured.number
			finished.Done()
		}()
	})
}

func dynamicSelect() int {
	inputs := make([]reflect.SelectCase, Parameter("cases"))
	each := Parameter("n") / len(inputs)
	for index := range inputs {
		input := make(chan int)
		go SendNumbers(input, each)
		inputs[index] = reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(input)}
	}
	total := 0
	for range len(inputs) * each {
		_, value, _ := reflect.Select(inputs)
		total += int(value.Int())
	}
	Expect("the sum", total, len(inputs)*SumBelow(each))
	return len(inputs) * each
}

func futures() int {
	count, total := Parameter("n"), 0
	for value := range count {
		future := make(chan int, 1)
		go func() { future <- value }()
		total += <-future
	}
	Expect("the sum", total, SumBelow(count))
	return count
}

// onOwnThread is the nearest that Go has to a plain thread.
func onOwnThread(work func()) {
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		work()
	}()
}

func threadPingPong() int {
	trips := Parameter("n")
	ping, pong := make(chan int), make(chan int)
	onOwnThread(func() { PassOn(ping, pong) })
	Expect("the token", Circulate(ping, pong, trips), trips)
	return trips
}

func threadStream() int {
	count := Parameter("n")
	stream := make(chan int, Parameter("capacity"))
	onOwnThread(func() {
		SendNumbers(stream, count)
		close(stream)
	})
	Expect("the sum", ReceiveSum(stream), SumBelow(count))
	return count
}

func scattered(index int, span time.Duration) time.Duration {
	return time.Duration(index) * 7919 * time.Microsecond % span
}

func pendingTimers() int {
	timers := make([]*time.Timer, Parameter("n"))
	never := func() { Fail("wrong result: a timer fired early") }
	for index := range timers {
		timers[index] = time.AfterFunc(time.Hour+scattered(index, time.Second), never)
	}
	stopped := 0
	for _, timer := range timers {
		if timer.Stop() {
			stopped++
		}
	}
	Expect("the count of stopped timers", stopped, len(timers))
	runtime.Gosched() // Go sweeps stopped timers from the heap when it next schedules
	return stopped
}

func firingTimers() int {
	return SpawnRound(func(slot *int, value int, finished *sync.WaitGroup) {
		time.AfterFunc(scattered(value, 200*time.Millisecond), func() {
			*slot = value
			finished.Done()
		})
	})
}

func shortSleeps() int {
	goroutines := Parameter("goroutines")
	each := Parameter("n") / goroutines
	slept := SumOverGoroutines(goroutines, func(index int) int {
		length, start := 5*time.Millisecond+scattered(index, 10*time.Millisecond), time.Now()
		for range each {
			time.Sleep(length)
		}
		return min(each, int(time.Since(start)/length))
	})
	Expect("the count of whole sleeps", slept, goroutines*each)
	return slept
}

func bursts() int {
	count, width := Parameter("n"), Parameter("goroutines")
	for range count {
		time.Sleep(time.Millisecond)
		Expect("the sum", SumOverGoroutines(width, func(index int) int { return index }), SumBelow(width))
	}
	return count
}

func stages() int {
	count, steps := Parameter("n"), Parameter("steps")
	results := make(chan int)
	go func() {
		for range count {
			results <- Spin(steps)
		}
	}()
	for range count {
		first := <-results
		Expect("the second stage's result", Spin(steps), first)
	}
	return count
}

func helper() int {
	count, steps := Parameter("n"), Parameter("steps")
	theirs := make(chan int, 1)
	for range count {
		go func() { theirs <- Spin(steps) }()
		ours := Spin(steps)
		Expect("the helper's result", <-theirs, ours)
	}
	return count
}

func main() {
	Main(map[string]func(){
		"values": Timed(bySize(map[int]func() int{
			8: values[[0]int], 64: values[[7]int], 512: values[[63]int], 4096: values[[511]int],
		})),
		"captures": Timed(bySize(map[int]func() int{
			8: captures[[0]int], 64: captures[[7]int], 512: captures[[63]int], 4096: captures[[511]int],
		})),
		"strings":          Timed(freshStrings),
		"dynamic_select":   Timed(dynamicSelect),
		"futures":          Timed(futures),
		"thread_ping_pong": Timed(threadPingPong),
		"thread_stream":    Timed(threadStream),
		"pending_timers":   Timed(pendingTimers),
		"firing_timers":    Timed(firingTimers),
		"short_sleeps":     Timed(shortSleeps),
		"bursts":           Timed(bursts),
		"stages":           Timed(stages),
		"helper":           Timed(helper),
	})
}
