//! The twins of ../../../gort/sync.cpp, on the locks of Tokio's that may be held across a wait, as gort's may.

use harness::{parameter, sum_over_tasks, timed};
use std::future::Future;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::Arc;
use tokio::sync::{Mutex, RwLock, Semaphore};

/// Shares `n` steps among tasks that each run `steps(shared, count)`, and returns how many were made.
async fn share_steps<T, F>(shared: &Arc<T>, steps: fn(Arc<T>, usize) -> F) -> usize
where
    F: Future<Output = usize> + Send + 'static,
{
    let tasks = parameter("goroutines");
    let each = parameter("n") / tasks;
    let work: Vec<_> = (0..tasks).map(|_| steps(shared.clone(), each)).collect();
    sum_over_tasks(work).await
}

async fn contended_mutex() -> usize {
    async fn increment(counter: Arc<Mutex<usize>>, steps: usize) -> usize {
        for _ in 0..steps {
            *counter.lock().await += 1;
        }
        steps
    }
    let counter = Arc::new(Mutex::new(0));
    let steps = share_steps(&counter, increment).await;
    assert_eq!(*counter.lock().await, steps);
    steps
}

async fn read_mostly() -> usize {
    const READS_FOR_EACH_WRITE: usize = 1000;
    async fn visit(pair: Arc<RwLock<(usize, usize)>>, steps: usize) -> usize {
        for turn in 0..steps {
            if turn % READS_FOR_EACH_WRITE == 0 {
                let mut pair = pair.write().await;
                *pair = (pair.0 + 1, pair.1 + 1);
            } else {
                let pair = pair.read().await;
                assert_eq!(pair.0, pair.1);
            }
        }
        steps
    }
    let pair = Arc::new(RwLock::new((0, 0)));
    let steps = share_steps(&pair, visit).await;
    assert_eq!(pair.read().await.0, steps / READS_FOR_EACH_WRITE);
    steps
}

async fn semaphore() -> usize {
    async fn hold(shared: Arc<(Semaphore, AtomicUsize, usize)>, steps: usize) -> usize {
        let (permits, inside, limit) = &*shared;
        for _ in 0..steps {
            let _permit = permits.acquire().await.unwrap();
            assert!(inside.fetch_add(1, SeqCst) < *limit, "more holders than permits");
            tokio::task::yield_now().await;
            inside.fetch_sub(1, SeqCst);
        }
        steps
    }
    let limit = parameter("limit");
    share_steps(&Arc::new((Semaphore::new(limit), AtomicUsize::new(0), limit)), hold).await
}

fn main() {
    harness::run(|case| async move {
        match case.as_str() {
            "mutex" => timed(contended_mutex).await,
            "shared_mutex" => timed(read_mostly).await,
            "semaphore" => timed(semaphore).await,
            _ => panic!("unknown case {case}"),
        }
    });
}
