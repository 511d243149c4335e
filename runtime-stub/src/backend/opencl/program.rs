//! Turns an image into a program: a native one directly, and SPIR-V through the cache.

use super::OpenClDevice;
use super::cache::Entry;
use super::driver::{Handle, code, has_code, query_one, query_text};
use super::tuning::Tuning;
use crate::backend::LinkedCode;
use crate::error::{Detail, Result};
use crate::settings;
use aptus_core::opencl::BUILD_OPTIONS;
use aptus_core::record::Machine;
use std::ffi::CString;
use std::ptr::{null, null_mut};

/// A program that is built. A kernel made from it keeps it alive.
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
        // SAFETY: the build helper points `bytes` at that many constant bytes.
        let image = unsafe { std::slice::from_raw_parts(linked.bytes.start, linked.bytes.len) };
        let kernel = &linked.record.path;
        if linked.machine != Machine::Spirv {
            return Self::from_binary(device, image, kernel);
        }
        let key = format!(
            "{}\n{tuning:?}\n{BUILD_OPTIONS}\n{}",
            linked.code.image, device.traits.identity
        );
        let entry = settings::cache_folder().map(|folder| Entry::new(&folder, key));
        let cached = entry.as_ref().and_then(Entry::read);
        if let Some(Ok(program)) = cached.map(|binary| Self::from_binary(device, &binary, kernel)) {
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
        let program = Self::build(device, created, kernel)?;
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
        kernel: &'static str,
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
        Self::build(device, created, kernel)
    }

    fn build(
        device: &'static OpenClDevice,
        created: Result<Handle>,
        kernel: &'static str,
    ) -> Result<Self> {
        const LOG: u32 = 0x1183;
        let (driver, mut log) = (device.driver, String::new());
        let options = CString::new(BUILD_OPTIONS).expect("the options hold no NUL");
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
        built.map_err(|error| {
            if has_code(&error, &[code::NO_RESOURCES, code::NO_HOST_MEMORY]) {
                return error;
            }
            let problem = format!("on {}, {error}\n{log}", device.info.name)
                .trim_end()
                .to_owned();
            Detail::InvalidImage { kernel, problem }.into()
        })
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
