//! How a process reports that it ran out of memory: by its exit code.

use std::fmt;

/// The kind of memory that ran out. It displays as the error message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// Main memory.
    Host,
    /// The memory of a GPU.
    Gpu,
}

impl MemoryKind {
    /// The exit code of a process that ran out of this memory.
    pub const fn exit_code(self) -> u8 {
        match self {
            Self::Host => 80,
            Self::Gpu => 81,
        }
    }

    /// The inverse of [`exit_code`](Self::exit_code).
    pub fn from_exit_code(code: i32) -> Option<Self> {
        let mut kinds = [Self::Host, Self::Gpu].into_iter();
        kinds.find(|kind| i32::from(kind.exit_code()) == code)
    }
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Host => "out of memory",
            Self::Gpu => "CUDA out of memory",
        })
    }
}
