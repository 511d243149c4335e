//! The front end: from what rustc has emitted to the portable kernel, and to what that needs from a device.

pub(crate) mod flatten;
pub(crate) mod launch_facts;
pub(crate) mod legality;
pub(crate) mod link;
pub(crate) mod math;
pub(crate) mod requirements;
