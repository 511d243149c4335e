//! Kernels that must not build. Only the device pass sees them, so the package itself does build.
//!
//! A comment `//~ error: TEXT`, `//~ warning: TEXT` or `//~ note: TEXT` says that a message which
//! holds the text points at its line. `//~^` is for the line above. No other error or warning may appear.

#![cfg(aptus_device)]

#[rustfmt::skip]
mod attributes;
#[rustfmt::skip]
mod barriers;
#[rustfmt::skip]
mod device_has;
#[rustfmt::skip]
mod illegal;
#[rustfmt::skip]
mod invalid;
#[rustfmt::skip]
mod limits;
#[rustfmt::skip]
mod sub_groups;
