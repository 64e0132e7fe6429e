//! The recorder's side: it has each watcher observe its process, and sends the named result.

use super::{RECORDING, REFUSAL, address};
use crate::session::{self, Session};
use memops_observed::Observation;
use memops_profile::{Profile, file};
use memops_sys::shared::Segment;
use memops_sys::{process, socket};
use std::io::{self, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, Once, PoisonError, Weak};
use std::time::Duration;

/// A client that stalls holds up the end of the recording for no longer than this.
const PATIENCE: Duration = Duration::from_secs(5);

/// Asks a watcher for what it has seen so far.
pub type Order = Sender<Observation>;

#[derive(Clone)]
struct Watched {
    pid: u32,
    segment: Weak<Segment>,
    orders: Sender<Order>,
}

/// One for the recorder, like its socket.
static WATCHED: Mutex<Vec<Watched>> = Mutex::new(Vec::new());

/// Makes a process available for snapshots. Its doorbell rings after each order.
pub fn enrol(session: &Arc<Session>, pid: u32, segment: &Arc<Segment>) -> Receiver<Order> {
    static LISTENING: Once = Once::new();
    let (orders, received) = mpsc::channel();
    let mut watched = WATCHED.lock().unwrap_or_else(PoisonError::into_inner);
    watched.retain(|watched| watched.segment.strong_count() > 0);
    watched.push(Watched { pid, segment: Arc::downgrade(segment), orders });
    // A recording that can have no socket is still worth making.
    LISTENING.call_once(|| drop(listen(Arc::downgrade(session))));
    received
}

fn listen(session: Weak<Session>) -> io::Result<()> {
    let listener = UnixListener::bind_addr(&address(std::process::id())?)?;
    let accept = move || {
        let is_own = |stream: &UnixStream| socket::peer(stream).is_ok_and(|(_, user)| user == process::identity().0);
        for stream in listener.incoming().map_while(Result::ok).filter(is_own) {
            let Some(session) = session.upgrade() else { return };
            session.spawn(move |session| drop(serve(session, stream)));
        }
    };
    std::thread::Builder::new().name("snapshots".into()).spawn(accept).map(drop)
}

fn serve(session: &Session, mut stream: UnixStream) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let mut pid = [0; 4];
    stream.read_exact(&mut pid)?;
    // Once it is closing, the session may have stopped waiting for this thread.
    if session.is_closing() {
        return Ok(());
    }
    let pid = u32::from_ne_bytes(pid);
    let Some(profile) = take(session, pid) else {
        let reason = format!(
            "process {pid} has ended, runs unrecorded, or is only a thread\n  `memops snapshot {}` takes every process",
            std::process::id()
        );
        return stream.write_all(&[&[REFUSAL], reason.as_bytes()].concat());
    };
    let mut answer = vec![RECORDING];
    file::write(&profile, &mut answer)?;
    stream.write_all(&answer)
}

fn take(session: &Session, pid: u32) -> Option<Profile> {
    let whole = pid == std::process::id();
    let watched = WATCHED.lock().unwrap_or_else(PoisonError::into_inner).clone();
    // One at a time, so that each process stands still only for its own scan.
    let observe = |watched: &Watched| {
        let (order, observation) = mpsc::channel();
        watched.orders.send(order).ok()?;
        session::ring(&*watched.segment.upgrade()?);
        observation.recv().ok()
    };
    let running: Vec<_> = watched.iter().filter(|watched| whole || watched.pid == pid).filter_map(observe).collect();
    (whole || !running.is_empty()).then(|| session.sink.snapshot(&running, whole, &session.so_far()))
}
