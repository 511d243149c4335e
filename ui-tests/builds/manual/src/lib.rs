//! The snippets of the README and the manual, with their kernels compiled. See `build.rs`.

#![allow(dead_code, reason = "a snippet need not use what it defines")]

include!(concat!(env!("OUT_DIR"), "/snippets.rs"));
