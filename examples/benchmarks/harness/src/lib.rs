//! What the benchmarks of aptus share: a fair way to time contenders, and the peers' compilers.

mod compiler;
mod peer;
mod timing;

pub use compiler::{Compiler, Product};
pub use peer::{Peer, PeerBuffer, PeerKernel};
pub use timing::{Contender, Time, geometric_mean, race};

/// A benchmark only reports its failures.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
