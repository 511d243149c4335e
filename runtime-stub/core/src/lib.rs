//! The vocabulary that the macros, the build helper and the runtime share.
