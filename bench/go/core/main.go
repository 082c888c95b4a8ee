// The twins of ../../gort/core.cpp.
package main

import (
	"runtime"
	"sync"
	"time"

	. "bench/harness"
)

func spawn() int {
	return SpawnRound(func(slot *int, value int, finished *sync.WaitGroup) {
		go func() {
			*slot = value
			finished.Done()
		}()
	})
}

func yield() int {
	goroutines := Parameter("goroutines")
	each := Parameter("n") / goroutines
	total := SumOverGoroutines(goroutines, func(int) (seen int) {
		for turn := range each {
			runtime.Gosched()
			seen += turn
		}
		return seen
	})
	Expect("the sum", total, goroutines*SumBelow(each))
	return goroutines * each
}

func passToken(size int) int {
	laps := Parameter("n") / size
	first := make(chan int)
	last := first
	for range size {
		next := make(chan int)
		go PassOn(last, next)
		last = next
	}
	Expect("the token", Circulate(first, last, laps), laps*size)
	return laps * size
}

func buffered() int {
	senders := Parameter("senders")
	each := Parameter("n") / senders
	values := make(chan int, Parameter("capacity"))
	go func() {
		var sending sync.WaitGroup
		for range senders {
			sending.Go(func() { SendNumbers(values, each) })
		}
		sending.Wait()
		close(values)
	}()
	total := SumOverGoroutines(Parameter("receivers"), func(int) int { return ReceiveSum(values) })
	Expect("the sum", total, senders*SumBelow(each))
	return senders * each
}

func makeChannels(count int) []chan int {
	channels := make([]chan int, count)
	for index := range channels {
		channels[index] = make(chan int, Parameter("capacity"))
	}
	return channels
}

func selectCases() int {
	inputs := makeChannels(Parameter("cases"))
	receive := selectors[len(inputs)]
	if receive == nil {
		Fail("cases must be 2, 4, 16 or 64")
	}
	each := Parameter("n") / len(inputs)
	for _, input := range inputs {
		go SendNumbers(input, each)
	}
	total := 0
	for range each * len(inputs) {
		total += receive(inputs)
	}
	Expect("the sum", total, len(inputs)*SumBelow(each))
	return each * len(inputs)
}

func requestReply() int {
	type request struct {
		value int
		reply chan int
	}
	clients := Parameter("clients")
	each := Parameter("n") / clients
	requests := make(chan request)
	go func() {
		for next := range requests {
			next.reply <- next.value + 1
		}
	}()
	total := SumOverGoroutines(clients, func(int) (answers int) {
		reply := make(chan int, 1)
		timeout := time.NewTimer(time.Hour) // reused, since time.After would allocate for each request
		defer timeout.Stop()
		for value := range each {
			requests <- request{value, reply}
			timeout.Reset(10 * time.Minute)
			select {
			case answer := <-reply:
				answers += answer
			case <-timeout.C:
				Fail("a request timed out")
			}
		}
		return answers
	})
	close(requests)
	Expect("the sum", total, clients*SumBelow(each+1))
	return clients * each
}

func broadcast() int {
	inboxes := makeChannels(Parameter("subscribers"))
	messages := Parameter("n") / len(inboxes)
	go func() {
		for message := range messages {
			for _, inbox := range inboxes {
				inbox <- message
			}
		}
		for _, inbox := range inboxes {
			close(inbox)
		}
	}()
	total := SumOverGoroutines(len(inboxes), func(index int) int { return ReceiveSum(inboxes[index]) })
	Expect("the sum", total, len(inboxes)*SumBelow(messages))
	return len(inboxes) * messages
}

func dropMultiples(prime uint64, in <-chan uint64, survivors chan<- uint64) {
	for value := range in {
		if value%prime != 0 {
			survivors <- value
		}
	}
	close(survivors)
}

func sieve() (primes int) {
	lastPrime := uint64(Parameter("last_prime"))
	source := make(chan uint64)
	go func() {
		for value := uint64(2); value <= lastPrime; value++ {
			source <- value
		}
		close(source)
	}()
	for candidates := source; ; primes++ {
		prime, open := <-candidates
		if !open {
			break
		}
		survivors := make(chan uint64)
		go dropMultiples(prime, candidates, survivors)
		candidates = survivors
	}
	Expect("the count of primes", primes, Parameter("primes"))
	return primes
}

func forkedFibonacci(index int) int {
	if index < 2 {
		return index
	}
	var child struct { // one allocation for both
		sync.WaitGroup
		result int
	}
	child.Add(1)
	go func() {
		child.result = forkedFibonacci(index - 1)
		child.Done()
	}()
	right := forkedFibonacci(index - 2)
	child.Wait()
	return child.result + right
}

func forkJoin() int {
	depth := Parameter("depth")
	current, next := 0, 1
	for range depth {
		current, next = next, current+next
	}
	Expect("the Fibonacci number", forkedFibonacci(depth), current)
	return next - 1
}

func skynetNode(parent chan<- int, first, leaves int) {
	if leaves == 1 {
		parent <- first
		return
	}
	children := make(chan int, 10)
	for child := range 10 {
		go skynetNode(children, first+child*leaves/10, leaves/10)
	}
	total := 0
	for range 10 {
		total += <-children
	}
	parent <- total
}

func skynet() int {
	leaves := Parameter("leaves")
	result := make(chan int, 1)
	skynetNode(result, 0, leaves)
	Expect("the sum", <-result, SumBelow(leaves))
	return leaves
}

func main() {
	Main(map[string]func(){
		"spawn":         Timed(spawn),
		"yield":         Timed(yield),
		"ping_pong":     Timed(func() int { return passToken(1) }),
		"ring":          Timed(func() int { return passToken(Parameter("goroutines")) }),
		"buffered":      Timed(buffered),
		"select":        Timed(selectCases),
		"request_reply": Timed(requestReply),
		"broadcast":     Timed(broadcast),
		"sieve":         Timed(sieve),
		"fork_join":     Timed(forkJoin),
		"skynet":        Timed(skynet),
	})
}
