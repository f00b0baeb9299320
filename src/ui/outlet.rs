//! Writes to the terminal on its own thread, so that a slow terminal holds up no key.

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

/// Bytes that wait for [`Outlet::send`]. One write for each frame keeps it from tearing.
#[derive(Clone, Default)]
pub struct Unsent(Rc<RefCell<Vec<u8>>>);

impl Write for Unsent {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

enum Job {
    Write(Vec<u8>),
    Confirm(Sender<()>),
}

pub struct Outlet {
    pub unsent: Unsent,
    jobs: Sender<Job>,
    outcomes: UnboundedReceiver<io::Result<()>>,
    on_their_way: usize,
}

impl Outlet {
    /// Nothing is written while `is_ours` is false, as after a panic has given the terminal back.
    pub fn open(is_ours: &'static AtomicBool) -> Outlet {
        let ((jobs, queue), (report, outcomes)) = (channel(), unbounded_channel());
        let write = move |bytes: &[u8]| {
            let mut out = io::stdout().lock();
            out.write_all(if is_ours.load(Ordering::SeqCst) { bytes } else { &[] })?;
            out.flush()
        };
        std::thread::spawn(move || {
            for job in queue {
                match job {
                    Job::Write(bytes) => report.send(write(&bytes)).ok(),
                    Job::Confirm(done) => done.send(()).ok(),
                };
            }
        });
        Outlet { unsent: Unsent::default(), jobs, outcomes, on_their_way: 0 }
    }

    /// Returns how many bytes went.
    pub fn send(&mut self) -> usize {
        let bytes = self.unsent.0.take();
        let count = bytes.len();
        if count > 0 && self.jobs.send(Job::Write(bytes)).is_ok() {
            self.on_their_way += 1;
        }
        count
    }

    /// Resolves each time that the terminal has caught up. It can be cancelled and awaited again.
    pub async fn caught_up(&mut self) -> io::Result<()> {
        loop {
            self.outcomes.recv().await.ok_or(io::ErrorKind::BrokenPipe)??;
            self.on_their_way -= 1;
            if self.on_their_way == 0 {
                return Ok(());
            }
        }
    }

    /// Blocks until the terminal has taken everything.
    pub fn drain(&mut self) {
        self.send();
        let (done, confirmed) = channel();
        self.jobs.send(Job::Confirm(done)).ok();
        confirmed.recv().ok();
    }
}
