// The twins of ../../gort/sync.cpp.
package main

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	. "bench/harness"
)

// shareSteps shares n steps among goroutines. Each runs its own loop, so that no step pays for an indirect call.
func shareSteps(loop func(steps int)) int {
	goroutines := Parameter("goroutines")
	each := Parameter("n") / goroutines
	return SumOverGoroutines(goroutines, func(int) int {
		loop(each)
		return each
	})
}

func contendedMutex() int {
	var mutex sync.Mutex
	counter := 0
	steps := shareSteps(func(steps int) {
		for range steps {
			mutex.Lock()
			counter++
			mutex.Unlock()
		}
	})
	Expect("the counter", counter, steps)
	return steps
}

func readMostly() int {
	const readsForEachWrite = 1000
	var mutex sync.RWMutex
	var left, right int
	steps := shareSteps(func(steps int) {
		for turn := range steps {
			if turn%readsForEachWrite == 0 {
				mutex.Lock()
				left++
				right++
				mutex.Unlock()
				continue
			}
			mutex.RLock()
			if left != right {
				Fail("wrong result: a reader saw half of a write")
			}
			mutex.RUnlock()
		}
	})
	Expect("the count of writes", left, steps/readsForEachWrite)
	return steps
}

func conditionVariable() int {
	pairs, capacity := Parameter("pairs"), Parameter("capacity")
	each := Parameter("n") / pairs
	var mutex sync.Mutex
	notEmpty, notFull := sync.NewCond(&mutex), sync.NewCond(&mutex)
	var stock []int
	total := SumOverGoroutines(2*pairs, func(index int) (taken int) {
		for value := range each {
			mutex.Lock()
			if index < pairs {
				for len(stock) == capacity {
					notFull.Wait()
				}
				stock = append(stock, value)
				mutex.Unlock()
				notEmpty.Signal()
			} else {
				for len(stock) == 0 {
					notEmpty.Wait()
				}
				taken += stock[len(stock)-1]
				stock = stock[:len(stock)-1]
				mutex.Unlock()
				notFull.Signal()
			}
		}
		return taken
	})
	Expect("the sum", total, pairs*SumBelow(each))
	return pairs * each
}

func semaphore() int {
	permits := make(chan struct{}, Parameter("limit"))
	var inside atomic.Int64
	return shareSteps(func(steps int) {
		for range steps {
			permits <- struct{}{}
			if int(inside.Add(1)) > cap(permits) {
				Fail("wrong result: more holders than permits")
			}
			runtime.Gosched()
			inside.Add(-1)
			<-permits
		}
	})
}

func requestContext() int {
	parent, stop := context.WithCancel(context.Background())
	defer stop()
	return shareSteps(func(steps int) {
		var helper sync.WaitGroup
		for range steps {
			request, cancel := context.WithTimeout(parent, 10*time.Minute)
			helper.Go(func() {
				<-request.Done()
				if request.Err() != context.Canceled {
					Fail("wrong result: the helper saw no cancellation")
				}
			})
			runtime.Gosched()
			cancel()
			helper.Wait()
		}
	})
}

func main() {
	Main(map[string]func(){
		"mutex":              Timed(contendedMutex),
		"shared_mutex":       Timed(readMostly),
		"condition_variable": Timed(conditionVariable),
		"semaphore":          Timed(semaphore),
		"request_context":    Timed(requestContext),
	})
}
