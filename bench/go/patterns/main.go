// The twins of ../../gort/patterns.cpp, from the standard library alone.
package main

import (
	"context"
	"sync"

	. "bench/harness"
)

func limitedGroup() int {
	slots := make([]int, Parameter("n"))
	permits := make(chan struct{}, Parameter("limit"))
	var tasks sync.WaitGroup
	for index := range slots {
		permits <- struct{}{}
		tasks.Add(1)
		go func() {
			slots[index] = index
			<-permits
			tasks.Done()
		}()
	}
	tasks.Wait()
	Expect("the sum", Sum(slots), SumBelow(len(slots)))
	return len(slots)
}

func workerPool() int {
	slots := make([]int, Parameter("n"))
	jobs := make(chan func(), Parameter("capacity"))
	var workers sync.WaitGroup
	for range Parameter("workers") {
		workers.Go(func() {
			for job := range jobs {
				job()
			}
		})
	}
	for index := range slots {
		jobs <- func() { slots[index] = index }
	}
	close(jobs)
	workers.Wait()
	Expect("the sum", Sum(slots), SumBelow(len(slots)))
	return len(slots)
}

// send gives up when the pipeline is cancelled, as every stage of gort's does.
func send[T any](ctx context.Context, out chan<- T, value T) bool {
	select {
	case out <- value:
		return true
	case <-ctx.Done():
		return false
	}
}

// transform keeps the order by queueing, for each value, the channel on which its result will come.
func transform(ctx context.Context, in <-chan int, function func(int) int, workers int) <-chan int {
	type job struct {
		value  int
		result chan int
	}
	jobs, pending, out := make(chan job, workers), make(chan chan int, workers), make(chan int)
	go func() {
		defer close(jobs)
		defer close(pending)
		for value := range in {
			result := make(chan int, 1)
			jobs <- job{value, result}
			if !send(ctx, pending, result) {
				return
			}
		}
	}()
	for range workers {
		go func() {
			for next := range jobs {
				next.result <- function(next.value)
			}
		}()
	}
	go func() {
		defer close(out)
		for result := range pending {
			if !send(ctx, out, <-result) {
				return
			}
		}
	}()
	return out
}

func orderedTransform() int {
	count := Parameter("n")
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	inputs := make(chan int)
	go func() {
		defer close(inputs)
		for value := 0; value < count && send(ctx, inputs, value); value++ {
		}
	}()
	position := 0
	for value := range transform(ctx, inputs, func(value int) int { return 2 * value }, Parameter("workers")) {
		if value != 2*position {
			Fail("wrong result: out of order")
		}
		position++
	}
	Expect("the count", position, count)
	return count
}

func main() {
	Main(map[string]func(){
		"limited_group":     Timed(limitedGroup),
		"worker_pool":       Timed(workerPool),
		"ordered_transform": Timed(orderedTransform),
	})
}
