//! A path tracer. One function, [`add_samples`], is both the kernel and the host's renderer.
//!
//! It uses only arithmetic and square roots, so every device gives the host's picture, bit for bit.

#![forbid(unsafe_code)]

mod camera;
mod light;
mod scene;

pub use camera::Camera;
pub use scene::{Sphere, spheres};

use aptus::prelude::*;
use fastrand::Rng;
use glam::{Vec2, Vec3};

/// The paths that one launch traces through each pixel.
pub const SAMPLES_PER_PASS: u32 = 8;

/// Adds the light of one pass of samples to a pixel.
#[kernel]
#[device_has()]
pub fn add_samples(item: Item<2>, pass: u32, camera: Camera, spheres: &[Sphere], sum: &mut Vec3) {
    let ([row, col], [height, width]) = (item.id(), item.range());
    let size = Vec2::new(width as f32, height as f32);
    let corner = Vec2::new(col as f32, row as f32) - size / 2.0;
    let mut rng = Rng::with_seed((u64::from(pass) << 40) + item.index() as u64);
    for _ in 0..SAMPLES_PER_PASS {
        let point = (corner + Vec2::new(rng.f32(), rng.f32())) / size.y;
        *sum += light::arriving_along(camera.ray(point, &mut rng), spheres, &mut rng);
    }
}

/// Each pixel's sum over `passes`, in rows from the top. `progress` gets the number of passes done.
pub fn render(
    queue: &Queue,
    size @ [height, width]: [usize; 2],
    passes: u32,
    spheres: &[Sphere],
    mut progress: impl FnMut(u32),
) -> aptus::Result<Vec<Vec3>> {
    let camera = Camera::focused_on(spheres);
    let spheres = queue.buffer(spheres)?;
    let mut sums = queue.zeroed(height * width)?;
    for pass in 0..passes {
        add_samples::launch(queue, size, pass, camera, &spheres, &mut sums)?;
        queue.wait()?;
        progress(pass + 1);
    }
    sums.to_vec()
}

/// A pixel's colour for a screen, with highlights rolled off.
pub fn to_rgb(sum: Vec3, passes: u32) -> [u8; 3] {
    let light = sum / (passes as f32 * SAMPLES_PER_PASS as f32);
    let shown = light * 1.3 / (1.0 + light * 0.55);
    (shown.powf(1.0 / 2.2) * 255.0).round().as_u8vec3().into()
}
