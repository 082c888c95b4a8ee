//! The twins of ../../../gort/core.cpp.
//!
//! Tokio has no unbuffered channel, so one of capacity 1 stands in, which lets a sender run ahead. Its channels have
//! one receiver; the case with several uses async-channel. Results come back through join handles where they can.

use harness::{parameter, sum_below, sum_over_tasks, timed};
use std::future::Future;
use std::pin::Pin;
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};

type Recursion = Pin<Box<dyn Future<Output = usize> + Send>>;

async fn spawn() -> usize {
    let batch = parameter("batch");
    let count = parameter("n") / batch * batch;
    let mut total = 0;
    for first in (0..count).step_by(batch) {
        total += sum_over_tasks((first..first + batch).map(std::future::ready)).await;
    }
    assert_eq!(total, sum_below(count));
    count
}

async fn take_turns(turns: usize) -> usize {
    let mut seen = 0;
    for turn in 0..turns {
        tokio::task::yield_now().await;
        seen += turn;
    }
    seen
}

async fn yield_turns() -> usize {
    let tasks = parameter("goroutines");
    let each = parameter("n") / tasks;
    assert_eq!(sum_over_tasks(vec![each; tasks].into_iter().map(take_turns)).await, tasks * sum_below(each));
    tasks * each
}

async fn pass_token(size: usize) -> usize {
    let laps = parameter("n") / size;
    let (first, mut last) = mpsc::channel(1);
    for _ in 0..size {
        let (output, next) = mpsc::channel(1);
        let mut input = std::mem::replace(&mut last, next);
        tokio::spawn(async move {
            while let Some(value) = input.recv().await {
                output.send(value + 1).await.unwrap();
            }
        });
    }
    let mut token = 0;
    for _ in 0..laps {
        first.send(token).await.unwrap();
        token = last.recv().await.unwrap();
    }
    drop(first);
    assert_eq!((token, last.recv().await), (laps * size, None));
    token
}

async fn buffered() -> usize {
    let senders = parameter("senders");
    let each = parameter("n") / senders;
    let (output, input) = async_channel::bounded(parameter("capacity"));
    for output in vec![output; senders] {
        tokio::spawn(async move {
            for value in 0..each {
                output.send(value).await.unwrap();
            }
        });
    }
    async fn receive_sum(input: async_channel::Receiver<usize>) -> usize {
        let mut total = 0;
        while let Ok(value) = input.recv().await {
            total += value;
        }
        total
    }
    let receivers = vec![input; parameter("receivers")].into_iter().map(receive_sum);
    assert_eq!(sum_over_tasks(receivers).await, senders * sum_below(each));
    senders * each
}

async fn select() -> usize {
    assert_eq!(parameter("cases"), 4);
    let each = parameter("n") / 4;
    let [mut first, mut second, mut third, mut fourth] = [(); 4].map(|_| {
        let (output, input) = mpsc::channel(parameter("capacity").max(1));
        tokio::spawn(async move {
            for value in 0..each {
                output.send(value).await.unwrap();
            }
        });
        input
    });
    let mut total = 0;
    for _ in 0..4 * each {
        total += tokio::select! {
            Some(value) = first.recv() => value,
            Some(value) = second.recv() => value,
            Some(value) = third.recv() => value,
            Some(value) = fourth.recv() => value,
        };
    }
    assert_eq!(total, 4 * sum_below(each));
    4 * each
}

async fn request_reply() -> usize {
    type Request = (usize, oneshot::Sender<usize>);
    async fn client((requests, count): (mpsc::Sender<Request>, usize)) -> usize {
        let mut answers = 0;
        for value in 0..count {
            let (reply, answer) = oneshot::channel();
            requests.send((value, reply)).await.unwrap();
            answers += tokio::time::timeout(Duration::from_secs(600), answer).await.unwrap().unwrap();
        }
        answers
    }
    let clients = parameter("clients");
    let each = parameter("n") / clients;
    let (requests, mut inbox) = mpsc::channel::<Request>(1);
    tokio::spawn(async move {
        while let Some((value, reply)) = inbox.recv().await {
            reply.send(value + 1).unwrap();
        }
    });
    let total = sum_over_tasks(vec![(requests, each); clients].into_iter().map(client)).await;
    assert_eq!(total, clients * sum_below(each + 1));
    clients * each
}

/// A channel for each subscriber, because Tokio's broadcast channel drops messages when one lags.
async fn broadcast() -> usize {
    async fn subscriber(mut inbox: mpsc::Receiver<usize>) -> usize {
        let mut total = 0;
        while let Some(value) = inbox.recv().await {
            total += value;
        }
        total
    }
    let (subscribers, capacity) = (parameter("subscribers"), parameter("capacity"));
    let messages = parameter("n") / subscribers;
    let (outputs, inboxes): (Vec<_>, Vec<_>) = (0..subscribers).map(|_| mpsc::channel(capacity)).unzip();
    tokio::spawn(async move {
        for message in 0..messages {
            for output in &outputs {
                output.send(message).await.unwrap();
            }
        }
    });
    assert_eq!(sum_over_tasks(inboxes.into_iter().map(subscriber)).await, subscribers * sum_below(messages));
    subscribers * messages
}

async fn sieve() -> usize {
    let (source, mut candidates) = mpsc::channel(1);
    tokio::spawn(async move {
        for value in 2..=parameter("last_prime") {
            source.send(value).await.unwrap();
        }
    });
    let mut primes = 0;
    while let Some(prime) = candidates.recv().await {
        primes += 1;
        let (output, survivors) = mpsc::channel(1);
        let mut input = std::mem::replace(&mut candidates, survivors);
        tokio::spawn(async move {
            while let Some(value) = input.recv().await {
                if value % prime != 0 {
                    output.send(value).await.unwrap();
                }
            }
        });
    }
    assert_eq!(primes, parameter("primes"));
    primes
}

fn forked_fibonacci(index: usize) -> Recursion {
    Box::pin(async move {
        if index < 2 {
            return index;
        }
        let left = tokio::spawn(forked_fibonacci(index - 1));
        forked_fibonacci(index - 2).await + left.await.unwrap()
    })
}

async fn fork_join() -> usize {
    let depth = parameter("depth");
    let (current, next) = (0..depth).fold((0, 1), |(current, next), _| (next, current + next));
    assert_eq!(forked_fibonacci(depth).await, current);
    next - 1
}

fn skynet_node(first: usize, leaves: usize) -> Recursion {
    Box::pin(async move {
        if leaves == 10 {
            return sum_over_tasks((first..first + 10).map(std::future::ready)).await;
            // a leaf needs no box
        }
        let children: [_; 10] = std::array::from_fn(|child| skynet_node(first + child * leaves / 10, leaves / 10));
        sum_over_tasks(children).await
    })
}

async fn skynet() -> usize {
    let leaves = parameter("leaves");
    assert_eq!(skynet_node(0, leaves).await, sum_below(leaves));
    leaves
}

fn main() {
    harness::run(|case| async move {
        match case.as_str() {
            "spawn" => timed(spawn).await,
            "yield" => timed(yield_turns).await,
            "ping_pong" => timed(|| pass_token(1)).await,
            "ring" => timed(|| pass_token(parameter("goroutines"))).await,
            "buffered" => timed(buffered).await,
            "select" => timed(select).await,
            "request_reply" => timed(request_reply).await,
            "broadcast" => timed(broadcast).await,
            "sieve" => timed(sieve).await,
            "fork_join" => timed(fork_join).await,
            "skynet" => timed(skynet).await,
            _ => panic!("unknown case {case}"),
        }
    });
}
