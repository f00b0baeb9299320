//! An agent's stdout, which the runtime stops watching during a flood, until it runs empty.
//!
//! A pipe that is watched all the time wakes us for each write, also while we rest between reads.
//! That costs a flooding agent and us more than the text does.

use std::fs::File;
use std::io::{self, Read};
use std::mem;
use std::os::fd::OwnedFd;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::unix::pipe::Receiver;

/// A read of this much held several messages. Below that, switching costs more than it saves.
const FLOOD_BYTES: usize = 2048;

pub enum Spout {
    Flowing(File),
    Watched(Receiver),
    /// The runtime has refused the pipe, which is closed.
    Lost,
}

impl Spout {
    pub fn new(pipe: OwnedFd) -> io::Result<Spout> {
        Receiver::from_owned_fd(pipe).map(Spout::Watched)
    }

    fn switch(&mut self) -> io::Result<()> {
        *self = match mem::replace(self, Spout::Lost) {
            Spout::Flowing(pipe) => Spout::Watched(Receiver::from_file_unchecked(pipe)?),
            Spout::Watched(pipe) => Spout::Flowing(pipe.into_nonblocking_fd()?.into()),
            Spout::Lost => Spout::Lost,
        };
        Ok(())
    }
}

impl AsyncRead for Spout {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if let Spout::Flowing(pipe) = &mut *self {
            // A pipe that is never empty must not starve the runtime's other tasks.
            let turn = ready!(tokio::task::coop::poll_proceed(context));
            match pipe.read(buffer.initialize_unfilled()) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.switch()?,
                read => {
                    turn.made_progress();
                    return Poll::Ready(read.map(|count| buffer.advance(count)));
                }
            }
        }
        let Spout::Watched(pipe) = &mut *self else {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        };
        let before = buffer.filled().len();
        ready!(Pin::new(pipe).poll_read(context, buffer))?;
        Poll::Ready(if buffer.filled().len() - before < FLOOD_BYTES {
            Ok(())
        } else {
            self.switch()
        })
    }
}
