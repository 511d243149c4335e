//! Runs each snippet that has a `main`, and type-checks those that are build scripts.

#![allow(dead_code, reason = "the build scripts are not run")]

use std::process::Termination;

include!(concat!(env!("OUT_DIR"), "/programs.rs"));
include!(concat!(env!("OUT_DIR"), "/build_scripts.rs"));
