//! Stands between replicas and their server, and loses bytes when told to.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use crate::servers::free_address;

#[derive(Default)]
pub(crate) struct Faults {
    /// Nothing gets through, and no connection is closed.
    pub(crate) is_silent: AtomicBool,
    /// The next request that has the marker gets through, but no reply on its connection does.
    pub(crate) loses_a_reply: AtomicBool,
}

/// Gives the address to connect to. The relay lasts as long as the process.
pub(crate) fn start(server: SocketAddr, faults: &Arc<Faults>, marker: String) -> SocketAddr {
    let (listener, faults) = (
        TcpListener::bind(free_address()).unwrap(),
        Arc::clone(faults),
    );
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for client in listener.incoming().map_while(Result::ok) {
            let Ok(upstream) = TcpStream::connect(server) else {
                continue;
            };
            let is_deaf = Arc::new(AtomicBool::new(false));
            let (faults, marker, deafen) =
                (Arc::clone(&faults), marker.clone(), Arc::clone(&is_deaf));
            pump(&upstream, &client, move |_| !is_deaf.load(SeqCst));
            pump(&client, &upstream, move |bytes| {
                let is_marked = bytes
                    .windows(marker.len())
                    .any(|it| it == marker.as_bytes());
                if is_marked && faults.loses_a_reply.swap(false, SeqCst) {
                    deafen.store(true, SeqCst);
                }
                !faults.is_silent.load(SeqCst)
            });
        }
    });
    address
}

fn pump(from: &TcpStream, to: &TcpStream, passes: impl Fn(&[u8]) -> bool + Send + 'static) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            if passes(&buffer[..count]) && to.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
        _ = to.shutdown(Shutdown::Both);
    });
}
