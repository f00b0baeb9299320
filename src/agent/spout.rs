//! An agent's stdout, which the runtime watches only while it is empty.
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
        // A pipe that is never empty must not starve the runtime's other tasks.
        let turn = ready!(tokio::task::coop::poll_proceed(context));
        loop {
            match &mut *self {
                Spout::Flowing(pipe) => match pipe.read(buffer.initialize_unfilled()) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    read => {
                        turn.made_progress();
                        return Poll::Ready(read.map(|count| buffer.advance(count)));
                    }
                },
                Spout::Watched(pipe) => ready!(pipe.poll_read_ready(context))?,
                Spout::Lost => return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into())),
            }
            self.switch()?;
        }
    }
}
