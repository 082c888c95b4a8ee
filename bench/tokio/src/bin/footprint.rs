//! The twin of `parked` in ../../../gort/footprint.cpp. A watch channel is how Tokio wakes many with one close.

use harness::{parameter, report};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use tokio::time::sleep;

static ARRIVED: AtomicUsize = AtomicUsize::new(0);
static LEFT: AtomicUsize = AtomicUsize::new(0);

/// Resident memory and page tables.
fn memory_bytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let field =
        |name| -> f64 { status.split_whitespace().skip_while(|&word| word != name).nth(1).unwrap().parse().unwrap() };
    (field("VmRSS:") + field("VmPTE:")) * 1024.0
}

async fn reach(counter: &AtomicUsize, count: usize) {
    while counter.load(SeqCst) < count {
        sleep(Duration::from_millis(10)).await;
    }
}

async fn parked() {
    let count = parameter("goroutines");
    let before = memory_bytes();
    let (release, _) = tokio::sync::watch::channel(());
    for _ in 0..count {
        let mut signal = release.subscribe();
        tokio::spawn(async move {
            ARRIVED.fetch_add(1, SeqCst);
            signal.changed().await.unwrap_err();
            LEFT.fetch_add(1, SeqCst);
        });
    }
    reach(&ARRIVED, count).await;
    let grown = memory_bytes() - before;
    assert_eq!(LEFT.load(SeqCst), 0);
    drop(release);
    reach(&LEFT, count).await;
    report("bytes", grown / count as f64);
}

fn main() {
    harness::run(|case| async move {
        assert_eq!(case, "parked", "unknown case");
        parked().await
    });
}
