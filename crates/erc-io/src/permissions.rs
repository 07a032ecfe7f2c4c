//! The permissions of a copy, which grant no more than those of its source.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

const OWNER_BITS: u32 = 0o700;
const GROUP_BITS: u32 = 0o070;
/// Read access for the group and for others.
const SHARED_READ_BITS: u32 = 0o044;

/// A file mode, and the group that its group bits are meant for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access {
    mode: u32,
    group_id: u32,
}

impl Access {
    pub(crate) fn from_metadata(metadata: &Metadata) -> Self {
        Self {
            mode: metadata.mode() & 0o777,
            group_id: metadata.gid(),
        }
    }

    /// Removes what `source`, or a file in it, denies to its group or to others. A source without
    /// metadata, such as standard input, leaves only the owner's access.
    pub(crate) fn restrict_to(&mut self, source: &Path) {
        let Ok(metadata) = fs::metadata(source) else {
            self.mode &= OWNER_BITS;
            return;
        };
        let mut mode = metadata.mode();
        for entry in fs::read_dir(source).into_iter().flatten().flatten() {
            mode &= fs::metadata(entry.path()).map_or(mode, |metadata| metadata.mode());
        }
        self.mode &= mode | OWNER_BITS;
        if self.is_group_privileged() {
            self.group_id = metadata.gid();
        }
    }

    /// Whether the group may read, while others may not.
    fn is_group_privileged(self) -> bool {
        self.mode & SHARED_READ_BITS == SHARED_READ_BITS & GROUP_BITS
    }

    pub(crate) fn apply_to(mut self, file: &File) -> io::Result<()> {
        if self.is_group_privileged() && fchown(file, None, Some(self.group_id)).is_err() {
            self.mode &= !GROUP_BITS;
        }
        match file.set_permissions(Permissions::from_mode(self.mode)) {
            // A file system with fixed modes, such as FAT, rejects the call.
            Err(_) if file.metadata()?.mode() & !self.mode & SHARED_READ_BITS == 0 => Ok(()),
            result => result,
        }
    }
}
