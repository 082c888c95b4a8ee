// The twins of ../../gort/shapes.cpp.
package main

import (
	"runtime"
	"sync"
	"time"

	. "bench/harness"
)

// workedOn is value, after steps of computing.
func workedOn(value, steps int) int {
	if Spin(steps) == 0 {
		return 0
	}
	return value
}

func sendAndClose(out chan<- int, count int) {
	SendNumbers(out, count)
	close(out)
}

func pairs() int {
	count := Parameter("pairs")
	trips := Parameter("n") / count
	total := SumOverGoroutines(count, func(int) int {
		ping, pong := make(chan int), make(chan int)
		go PassOn(ping, pong)
		return Circulate(ping, pong, trips)
	})
	Expect("the tokens", total, count*trips)
	return total
}

func pipeline() int {
	count, steps := Parameter("n"), Parameter("steps")
	last := make(chan int, Parameter("capacity"))
	go sendAndClose(last, count)
	for range Parameter("stages") {
		in, out := last, make(chan int, Parameter("capacity"))
		go func() {
			for value := range in {
				out <- workedOn(value, steps)
			}
			close(out)
		}()
		last = out
	}
	Expect("the sum", ReceiveSum(last), SumBelow(count))
	return count
}

func pool() int {
	count, steps := Parameter("n"), Parameter("steps")
	jobs, results := make(chan int, Parameter("capacity")), make(chan int, Parameter("capacity"))
	go sendAndClose(jobs, count)
	go func() {
		var working sync.WaitGroup
		for range Parameter("workers") {
			working.Go(func() {
				for job := range jobs {
					results <- workedOn(job, steps)
				}
			})
		}
		working.Wait()
		close(results)
	}()
	Expect("the sum", ReceiveSum(results), SumBelow(count))
	return count
}

func fanIn() int {
	senders := Parameter("goroutines")
	each := Parameter("n") / senders
	values := make(chan int)
	for range senders {
		go SendNumbers(values, each)
	}
	total := 0
	for range senders * each {
		total += <-values
	}
	Expect("the sum", total, senders*SumBelow(each))
	return senders * each
}

func sharedQuit() int {
	count := Parameter("n")
	jobs, quit := make(chan int), make(chan struct{})
	go func() {
		SendNumbers(jobs, count)
		close(quit)
	}()
	total := SumOverGoroutines(Parameter("workers"), func(int) (own int) {
		for {
			select {
			case job := <-jobs:
				own += job
			case <-quit:
				return own
			}
		}
	})
	Expect("the sum", total, SumBelow(count))
	return count
}

func freshTimers() int {
	count := Parameter("n")
	values := make(chan int)
	go SendNumbers(values, count)
	total := 0
	for range count {
		select {
		case value := <-values:
			total += value
		case <-time.After(10 * time.Minute):
			Fail("a timer fired")
		}
	}
	Expect("the sum", total, SumBelow(count))
	return count
}

func freshReplies() int {
	count, total := Parameter("n"), 0
	for value := range count {
		reply := make(chan int)
		go func() { reply <- value }()
		total += <-reply
	}
	Expect("the sum", total, SumBelow(count))
	return count
}

func neverWaiting() int {
	count, total := Parameter("n"), 0
	slot := make(chan int, 1)
	for value := range count {
		select {
		case slot <- value:
		default:
			Fail("the slot was full")
		}
		select {
		case taken := <-slot:
			total += taken
		default:
			Fail("the slot was empty")
		}
	}
	Expect("the sum", total, SumBelow(count))
	return count
}

func workingSpawn() int {
	steps := Parameter("steps")
	return SpawnRound(func(slot *int, value int, finished *sync.WaitGroup) {
		go func() {
			*slot = workedOn(value, steps)
			finished.Done()
		}()
	})
}

func gate() int {
	count := Parameter("goroutines")
	opening := make(chan struct{})
	var arrived sync.WaitGroup
	arrived.Add(count)
	go func() {
		arrived.Wait()
		close(opening)
	}()
	total := SumOverGoroutines(count, func(index int) int {
		arrived.Done()
		<-opening
		return index
	})
	Expect("the sum", total, SumBelow(count))
	return count
}

func timedOnThread(round func() int) func() {
	return func() {
		runtime.LockOSThread()
		Timed(round)()
	}
}

func main() {
	Main(map[string]func(){
		"pairs":         Timed(pairs),
		"pipeline":      Timed(pipeline),
		"pool":          Timed(pool),
		"fan_in":        Timed(fanIn),
		"shared_quit":   Timed(sharedQuit),
		"fresh_timers":  Timed(freshTimers),
		"fresh_replies": Timed(freshReplies),
		"never_waiting": Timed(neverWaiting),
		"working_spawn": Timed(workingSpawn),
		"gate":          Timed(gate),
		"first_gate":    TimedOnce(gate),
		"thread_spawn":  timedOnThread(workingSpawn),
		"thread_fan_in": timedOnThread(fanIn),
	})
}
