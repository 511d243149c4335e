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

/// Implements `Kernel` for an instance. `$linked` is an expression of type `&'static LinkedKernel`.
#[cfg(not(aptus_device))]
#[doc(hidden)]
#[macro_export]
macro_rules! __link_kernel {
    ($instance:ty, $signature:expr, $linked:expr) => {
        static __APTUS_CELL: $crate::__private::KernelCell =
            $crate::__private::KernelCell::new(::core::module_path!(), $signature, || $linked);
        $crate::__private::inventory::submit!(__APTUS_CELL.id());

        // SAFETY: the macro gives the instance its own code.
        unsafe impl $crate::Kernel for $instance {
            #[inline]
            fn id() -> $crate::KernelId {
                __APTUS_CELL.id()
            }
        }
    };
}

#[cfg(aptus_device)]
#[doc(hidden)]
#[macro_export]
macro_rules! __link_kernel {
    ($instance:ty, $($host:tt)*) => {
        // SAFETY: the macro gives the instance its own code.
        unsafe impl $crate::Kernel for $instance {
            #[inline]
            fn id() -> $crate::KernelId {
                $crate::__private::host_only()
            }
        }
    };
}
