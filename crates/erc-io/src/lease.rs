//! An exclusive lock on a directory, among processes on any hosts that share its file system.
//!
//! File locks are local to a host on many clusters, so this relies on exclusive creation alone.
//! Holders create `claim-1`, `claim-2` and so on, and the last generation names the current one.
//! No file is ever removed, so only one of the processes that find a holder dead creates the next.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use crate::atomic::create_partial_file;
use crate::process_identity::ProcessIdentity;

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(10);
/// A holder on another host counts as dead after this long without a heartbeat.
pub(crate) const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(120);

/// An exclusive lock on a directory, held until it is dropped or its process exits.
pub struct Lease {
    directory: PathBuf,
    generation: usize,
    heartbeat: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Lease {
    /// How long to sleep before retrying a lease that is held.
    pub const RETRY_INTERVAL: Duration = Duration::from_millis(500);

    /// Locks the existing `directory`, or returns `None` if it is held.
    pub fn try_acquire(directory: &Path) -> Result<Option<Self>> {
        Self::create_next_generation(directory)
            .with_context(|| format!("cannot lock {}", directory.display()))
    }

    fn create_next_generation(directory: &Path) -> Result<Option<Self>> {
        let mut generation = 1;
        while fs::exists(get_lease_path(directory, generation))? {
            generation += 1;
        }
        if generation > 1 && is_held(directory, generation - 1)? {
            return Ok(None);
        }
        let holder = serde_json::to_vec(&ProcessIdentity::current())?;
        let path = get_lease_path(directory, generation);
        let mut file = create_partial_file(&path)?;
        file.write_all(&holder)?;
        file.as_file().sync_data()?;
        let file = match file.persist_noclobber(path) {
            Err(race) if race.error.kind() == io::ErrorKind::AlreadyExists => return Ok(None),
            file => file?,
        };
        let (stop_sender, stop_receiver) = mpsc::channel();
        let heartbeat_thread = thread::spawn(move || {
            // If writes keep failing, the lease expires, which `is_lost` detects.
            while stop_receiver.recv_timeout(HEARTBEAT_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                _ = (file.write_all_at(&holder, 0)).and_then(|()| file.sync_data());
            }
            // An empty file is a released lease. Truncation works on a full disk too.
            file.set_len(0).ok();
        });
        Ok(Some(Self {
            directory: directory.to_owned(),
            generation,
            heartbeat: Some((stop_sender, heartbeat_thread)),
        }))
    }

    /// Whether `directory` has a lease file whose first holder has released it or died.
    pub(crate) fn is_abandoned(directory: &Path) -> bool {
        is_held(directory, 1).is_ok_and(|is_held| !is_held)
    }

    /// Deletes the lease file, so that the directory never counts as abandoned. It must have no
    /// other contender.
    pub(crate) fn remove_file(self) {
        fs::remove_file(get_lease_path(&self.directory, self.generation)).ok();
    }

    /// The number of holders that the directory has had, including this one.
    pub fn generation(&self) -> usize {
        self.generation
    }

    /// Whether the lease expired and another process acquired it, as after a long suspension.
    pub fn is_lost(&self) -> bool {
        get_lease_path(&self.directory, self.generation + 1).exists()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((stop_sender, heartbeat_thread)) = self.heartbeat.take() {
            drop(stop_sender);
            heartbeat_thread.join().ok();
        }
    }
}

fn get_lease_path(directory: &Path, generation: usize) -> PathBuf {
    directory.join(format!("claim-{generation}"))
}

fn is_held(directory: &Path, generation: usize) -> io::Result<bool> {
    // Opening the file makes a network file system refresh its cached attributes.
    let mut file = File::open(get_lease_path(directory, generation))?;
    let mut json = Vec::new();
    if file.read_to_end(&mut json)? == 0 {
        return Ok(false);
    }
    let holder = serde_json::from_slice::<ProcessIdentity>(&json).ok();
    if let Some(is_alive) = holder.and_then(|holder| holder.is_alive()) {
        return Ok(is_alive);
    }
    let heartbeat = file.metadata()?.modified()?;
    let is_recent =
        |now: SystemTime| now.duration_since(heartbeat).unwrap_or_default() < HEARTBEAT_TIMEOUT;
    // This host's clock may be ahead, so a new file's time on the file server confirms the expiry.
    Ok(is_recent(SystemTime::now())
        || is_recent(tempfile::tempfile_in(directory)?.metadata()?.modified()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rewrites the first lease as that of another host, with a heartbeat of the given age.
    fn simulate_remote_holder(directory: &Path, heartbeat_age: Duration) {
        let mut file = File::create(get_lease_path(directory, 1)).unwrap();
        write!(file, r#"{{"scope":"remote","pid":1,"started":"1"}}"#).unwrap();
        (file.set_modified(SystemTime::now() - heartbeat_age)).unwrap();
    }

    #[test]
    fn lease_is_held_until_it_is_dropped() {
        let directory = tempfile::tempdir().unwrap();
        let first = Lease::try_acquire(directory.path()).unwrap().unwrap();
        assert!(Lease::try_acquire(directory.path()).unwrap().is_none());
        drop(first);
        assert!(Lease::try_acquire(directory.path()).unwrap().is_some());
    }

    #[test]
    fn remote_lease_expires_and_exactly_one_contender_acquires_it() {
        let directory = tempfile::tempdir().unwrap();
        let try_acquire = || Lease::try_acquire(directory.path()).unwrap();
        let suspended = try_acquire().unwrap();
        simulate_remote_holder(directory.path(), HEARTBEAT_TIMEOUT / 2);
        assert!(try_acquire().is_none());
        assert!(!suspended.is_lost());

        simulate_remote_holder(directory.path(), HEARTBEAT_TIMEOUT * 2);
        let leases = thread::scope(|scope| {
            let contenders = [(); 8].map(|()| scope.spawn(try_acquire));
            contenders.map(|contender| contender.join().unwrap())
        });
        assert_eq!(leases.iter().flatten().count(), 1);
        assert!(suspended.is_lost());
    }
}
