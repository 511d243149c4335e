//! Code for one of the two passes. These macros spare users' crates from declaring `cfg(aptus_device)`.

/// Defines `$name` to keep its input in the pass that `$pass` selects, and to drop it in the other.
macro_rules! only_in {
    ($d:tt $(#[$doc:meta])* $name:ident, $pass:meta) => {
        $(#[$doc])*
        #[cfg($pass)]
        #[macro_export]
        macro_rules! $name { ($d($d code:tt)*) => { $d($d code)* }; }

        $(#[$doc])*
        #[cfg(not($pass))]
        #[macro_export]
        macro_rules! $name { ($d($d code:tt)*) => {}; }
    };
}

only_in! {$
    /// Items or statements that only the device pass compiles.
    device_only, aptus_device
}

only_in! {$
    /// Items or statements that the device pass leaves out.
    ///
    /// The device pass type-checks a crate's host code too. Wrapping a large host-only module, and
    /// the code that uses it, saves that time.
    ///
    /// ```
    /// fn step() {
    ///     aptus::host_only! { println!("this line is in no kernel"); }
    /// }
    /// ```
    host_only, not(aptus_device)
}
