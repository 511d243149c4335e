//! Turns an image into a program: a native one directly, and SPIR-V through the cache.

use super::OpenClDevice;
use super::cache::Entry;
use super::driver::{Handle, code, has_code, query_one, query_text};
use super::tuning::Tuning;
use crate::backend::LinkedCode;
use crate::error::Result;
use crate::settings;
use aptus_core::opencl::relocation_entry;
use aptus_core::record::Machine;
use std::ffi::CString;
use std::ptr::{null, null_mut};

pub(super) fn image(linked: &LinkedCode) -> &'static [u8] {
    // SAFETY: the build helper points `bytes` at that many constant bytes.
    unsafe { std::slice::from_raw_parts(linked.bytes.start, linked.bytes.len) }
}

/// A program that is built, and whose constants are ready. A kernel made from it keeps it alive.
pub(super) struct Program {
    device: &'static OpenClDevice,
    pub(super) handle: Handle,
}

impl Program {
    pub(super) fn load(
        device: &'static OpenClDevice,
        linked: &LinkedCode,
        tuning: Tuning,
    ) -> Result<Self> {
        let image = image(linked);
        if linked.machine != Machine::Spirv {
            return Self::from_binary(device, image, linked);
        }
        let key = format!(
            "{}\n{tuning:?}\n{}\n{}",
            linked.code.image,
            device.traits.division.build_options(),
            device.traits.identity
        );
        let entry = settings::cache_folder().map(|folder| Entry::new(&folder, key));
        let cached = entry.as_ref().and_then(Entry::read);
        if let Some(Ok(program)) = cached.map(|binary| Self::from_binary(device, &binary, linked)) {
            return Ok(program);
        }
        let (context, words) = (device.context()?, tuning.apply(image));
        let image: &[u8] = bytemuck::cast_slice(&words);
        // SAFETY: the image is that long.
        let created = unsafe {
            device
                .driver
                .program_from_spirv(context, image.as_ptr(), image.len())
        };
        let program = Self::build(device, created, linked)?;
        if let Some(entry) = entry
            && let Ok(binary @ [_, ..]) = program.binary().as_deref()
        {
            entry.write(binary);
        }
        Ok(program)
    }

    fn from_binary(
        device: &'static OpenClDevice,
        binary: &[u8],
        linked: &LinkedCode,
    ) -> Result<Self> {
        let context = device.context()?;
        // SAFETY: each list has one item, and the binary is that long.
        let created = unsafe {
            (device.driver).program_from_binary(
                context,
                1,
                &device.handle,
                &binary.len(),
                &binary.as_ptr(),
                null_mut(),
            )
        };
        Self::build(device, created, linked)
    }

    fn build(
        device: &'static OpenClDevice,
        created: Result<Handle>,
        linked: &LinkedCode,
    ) -> Result<Self> {
        const LOG: u32 = 0x1183;
        let (driver, mut log) = (device.driver, String::new());
        let options =
            CString::new(device.traits.division.build_options()).expect("the options hold no NUL");
        let built = created.and_then(|handle| {
            let program = Self { device, handle };
            // SAFETY: the program is alive, and with no callback the call waits.
            let built =
                unsafe { driver.build(handle, 0, null(), options.as_ptr(), null(), null()) };
            if built.is_err() {
                // SAFETY: `query_text` passes room for what it asks.
                let ask = |room, value, size| unsafe {
                    driver.build_info(handle, device.handle, LOG, room, value, size)
                };
                log = query_text(ask).unwrap_or_default();
            }
            built.map(|()| program)
        });
        let program = built.map_err(|error| {
            if has_code(&error, &[code::NO_RESOURCES, code::NO_HOST_MEMORY]) {
                return error;
            }
            linked.invalid(format!("on {}, {error}\n{log}", device.info.name).trim_end())
        })?;
        // This cannot wait. Once asked for its binary, PoCL 7 takes a program's globals to be set up.
        program.relocate(linked)?;
        Ok(program)
    }

    /// Stores the addresses in the program's constants, if they hold any, and waits for that.
    fn relocate(&self, linked: &LinkedCode) -> Result<()> {
        let entry = linked.symbol(&relocation_entry(&linked.code.entry))?;
        let (device, driver) = (self.device, self.device.driver);
        let (context, one) = (device.context()?, &1);
        // SAFETY: the program is built. The entry takes no arguments and is for one work-item. The
        // kernel and the queue are released once, after their work.
        unsafe {
            let kernel = match driver.create_kernel(self.handle, entry.as_ptr()) {
                Err(error) if has_code(&error, &[code::NO_SUCH_KERNEL]) => return Ok(()),
                other => other?,
            };
            let ran = driver
                .create_queue(context, device.handle, null())
                .and_then(|queue| {
                    let launched =
                        driver.launch(queue, kernel, 1, null(), one, one, 0, null(), null_mut());
                    launched
                        .and(driver.finish(queue))
                        .and(driver.release_queue(queue))
                });
            ran.and(driver.release_kernel(kernel))
        }
    }

    /// What the driver has compiled.
    fn binary(&self) -> Result<Vec<u8>> {
        const SIZES: u32 = 0x1165;
        const BINARIES: u32 = 0x1166;
        let driver = self.device.driver;
        // SAFETY: the program has one device, so each list has one item, and the binary gets the room that it needs.
        unsafe {
            let bytes = query_one(|room, value, size| {
                driver.program_info(self.handle, SIZES, room, value, size)
            })?;
            let mut binary = vec![0; bytes];
            let mut start = binary.as_mut_ptr();
            driver.program_info(
                self.handle,
                BINARIES,
                size_of_val(&start),
                (&raw mut start).cast(),
                null_mut(),
            )?;
            Ok(binary)
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is released once.
        let _ = unsafe { self.device.driver.release_program(self.handle) };
    }
}
