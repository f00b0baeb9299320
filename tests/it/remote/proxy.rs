use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

/// Each connection, and whether its bytes are being thrown away.
type Links = Mutex<Vec<([TcpStream; 2], Arc<AtomicBool>)>>;

/// A TCP relay on loopback that can fail in the ways that networks do.
pub struct Proxy {
    pub port: u16,
    links: Arc<Links>,
    refusing: Arc<AtomicBool>,
}

impl Proxy {
    pub fn to(target: u16) -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Proxy {
            port: listener.local_addr().unwrap().port(),
            links: Arc::default(),
            refusing: Arc::default(),
        };
        let (links, refusing) = (Arc::clone(&proxy.links), Arc::clone(&proxy.refusing));
        std::thread::spawn(move || {
            for near in listener.incoming().flatten().filter(|_| !refusing.load(SeqCst)) {
                let (far, silent) = (
                    TcpStream::connect(("127.0.0.1", target)).unwrap(),
                    Arc::<AtomicBool>::default(),
                );
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (from, to, silent) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), Arc::clone(&silent));
                    std::thread::spawn(move || relay(from, to, &silent));
                }
                links.lock().unwrap().push(([near, far], silent));
            }
        });
        proxy
    }

    /// Closes every connection, and each new one until `mend`.
    pub fn cut(&self) {
        self.refusing.store(true, SeqCst);
        self.links
            .lock()
            .unwrap()
            .drain(..)
            .flat_map(|(ends, _)| ends)
            .for_each(|end| drop(end.shutdown(Shutdown::Both)));
    }

    /// Leaves the connections open and carries nothing more over them.
    pub fn go_silent(&self) {
        self.refusing.store(true, SeqCst);
        self.links.lock().unwrap().iter().for_each(|(_, silent)| silent.store(true, SeqCst));
    }

    pub fn mend(&self) {
        self.refusing.store(false, SeqCst);
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, silent: &AtomicBool) {
    let mut buffer = [0; 1 << 14];
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        if !silent.load(SeqCst) && to.write_all(&buffer[..count]).is_err() {
            break;
        }
    }
    to.shutdown(Shutdown::Both).ok();
}
