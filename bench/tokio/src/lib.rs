//! The command line, the clock and the output of every Tokio twin.
//! It follows the protocol of ../../harness/harness.hpp.

use std::future::Future;
use std::time::{Duration, Instant};
use tokio::runtime::Builder;

/// The whole of `main`. The case runs as a task, since `block_on`'s own future stays off the worker threads.
pub fn run<F: Future<Output = ()> + Send + 'static>(choose: fn(String) -> F) {
    let procs = std::env::var("GOMAXPROCS").expect("GOMAXPROCS is not set");
    let procs = procs.parse().expect("GOMAXPROCS is not a whole number");
    let mut builder = match procs {
        1 => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    let runtime = builder.worker_threads(procs).enable_time().build().unwrap();
    let case = std::env::args().nth(1).expect("expected CASE [key=value...]");
    runtime.block_on(runtime.spawn(choose(case))).unwrap();
}

/// The value of `key=value` on the command line.
pub fn parameter(key: &str) -> usize {
    std::env::args()
        .find_map(|argument| argument.strip_prefix(key)?.strip_prefix('=')?.parse().ok())
        .unwrap_or_else(|| panic!("missing parameter {key}"))
}

pub fn report(metric: &str, value: f64) {
    println!("metric {metric} {value}");
}

/// Runs `round` once to warm up, then until `window_ms` has passed. `round` returns its count of operations.
pub async fn timed<F: Future<Output = usize>>(round: fn() -> F) {
    let window = Duration::from_millis(parameter("window_ms") as u64);
    round().await;
    let start = Instant::now();
    let mut operations = 0;
    while operations == 0 || start.elapsed() < window {
        operations += round().await;
    }
    report("ns", start.elapsed().as_nanos() as f64 / operations as f64);
}

/// 0 + 1 + ... + (count - 1).
pub fn sum_below(count: usize) -> usize {
    count * (count - 1) / 2
}

/// Runs each future as a task and adds up the results.
pub async fn sum_over_tasks<F: Future<Output = usize> + Send + 'static>(work: impl IntoIterator<Item = F>) -> usize {
    let tasks: Vec<_> = work.into_iter().map(tokio::spawn).collect();
    let mut total = 0;
    for task in tasks {
        total += task.await.unwrap();
    }
    total
}
